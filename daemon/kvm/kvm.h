/*
 * kvm.h: the half of the hyp domain that needs no hypervisor trace: each VM's
 * time as the host sees it. The operations are those of struct collector_ops.
 */
#pragma once

#include "kvm/events.h"
#include "kvm/report.h"
#include "kvm/span_kinds.h"

struct kvm_settings {
	bool enabled;
	uint64_t vcpu_limit;
	struct kvm_limits limits;
};

struct kvm;

/* All are borrowed. @first_span_kind is where KVM_SPAN_KINDS are among the ring's. */
struct kvm *kvm_new(const struct environment *environment, const struct kvm_settings *settings,
		    struct span_ring *spans, uint8_t first_span_kind);
void kvm_free(struct kvm *kvm);

void kvm_start(struct kvm *kvm);
void kvm_stop(struct kvm *kvm, uint64_t now_ns);
void kvm_restore(const struct environment *environment);
void kvm_changed(struct kvm *kvm, const struct machine_change *change);
void kvm_tap_changed(struct kvm *kvm, uint64_t now_ns);
uint64_t kvm_tick(struct kvm *kvm, uint64_t now_ns);

/* Takes the events of kvm_shapes. */
void kvm_feed(struct kvm *kvm, const struct trace_event *event);
void kvm_gap(struct kvm *kvm, uint64_t time_ns);

const struct status *kvm_status(struct kvm *kvm);
struct source_status kvm_source_status(struct kvm *kvm);

/* Guest exits so far. */
uint64_t kvm_exits(const struct kvm *kvm);

/* True if the model has this vCPU, listed or not. */
bool kvm_knows(const struct kvm *kvm, uint32_t tid);

/* As kvm_report_fill(); the machine's figures are NULL if there never were any. */
struct kvm_lists kvm_report(struct kvm *kvm, const struct report_request *request,
			    size_t spare_vcpus);
