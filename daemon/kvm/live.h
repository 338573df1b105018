/*
 * live.h: the BPF programs of bpf/kvm.bpf.c as the model's source. It asks for a
 * tick each second while there are vCPUs, and is woken when the first one comes.
 */
#pragma once

#include "kvm/events.h"

struct kvm_live;

/* All are borrowed; @status is set from then on. */
struct kvm_live *kvm_live_new(const struct environment *environment, struct kvm_model *model,
			      const struct kvm_limits *limits, struct status *status);
void kvm_live_free(struct kvm_live *live);

/* Does only what is left to do. @vcpu_limit is 0 for one that suits the machine. */
void kvm_live_start(struct kvm_live *live, uint32_t vcpu_limit);
void kvm_live_stop(struct kvm_live *live, uint64_t now_ns);

/* As the scheduler tells. */
void kvm_live_sched_loaded(struct kvm_live *live);

/* Brings the sums up to now, for a report. */
void kvm_live_sample(struct kvm_live *live, uint64_t now_ns);

/* Returns when it next needs to run, or NEVER. */
uint64_t kvm_live_tick(struct kvm_live *live, uint64_t now_ns);

/* While someone records, the same tracepoints go through ftrace to the tap. */
void kvm_live_tap_changed(struct kvm_live *live, uint64_t now_ns);
void kvm_live_changed(struct kvm_live *live, const struct machine_change *change);
bool kvm_live_is_starting(const struct kvm_live *live);
