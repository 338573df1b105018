/* events.h: KVM's tracepoints, from a capture into the model. */
#pragma once

#include "kernel/event.h"
#include "kvm/model.h"

struct kvm_limits {
	uint64_t long_exit_ns;
	uint64_t long_wait_ns;
};

/* Ends with a shape of no name. */
extern const struct event_shape kvm_shapes[];

struct kvm_events;

/* All are borrowed. */
struct kvm_events *kvm_events_new(const struct environment *environment, struct kvm_model *model,
				  const struct kvm_limits *limits);
void kvm_events_free(struct kvm_events *events);

void kvm_events_feed(struct kvm_events *events, const struct trace_event *event);

/* As the scheduler tells of a vCPU. */
void kvm_events_end(struct kvm_events *events, uint32_t tid);

/* Events were lost: what each vCPU was doing is unknown until its next event. */
void kvm_events_gap(struct kvm_events *events, uint64_t time_ns);

/* Time has passed, in which a vCPU may have waited with no event of its own. */
void kvm_events_advance(struct kvm_events *events, uint64_t now_ns);

/* Brings the model's sums up to @now_ns. */
void kvm_events_sample(struct kvm_events *events, uint64_t now_ns);

/* KVM's own events so far. */
uint64_t kvm_events_count(const struct kvm_events *events);

/* The made-up event that carries @vcpu's names into a recording. It borrows from @vcpu. */
struct trace_event kvm_naming_event(const struct kvm_vcpu *vcpu, uint64_t time_ns);
