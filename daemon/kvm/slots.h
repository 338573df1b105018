/* slots.h: reads the maps of bpf/kvm.bpf.c into the model. */
#pragma once

#include "kernel/opener_bpf.h"
#include "kvm/events.h"
#include "kvm/reasons.h"

struct kvm_slots;

/*
 * Lets the programs begin. @named sees each vCPU when its name changes. NULL if
 * the maps cannot be mapped. @bpf and @reasons must outlive it.
 */
struct kvm_slots *kvm_slots_new(const struct environment *environment, struct kvm_model *model,
				const struct opener_bpf *bpf, const struct kvm_reasons *reasons,
				const struct kvm_limits *limits, uint32_t count,
				void (*named)(void *owner, const struct kvm_vcpu *vcpu),
				void *owner);

/* Ends every vCPU in the model. Accepts NULL. */
void kvm_slots_free(struct kvm_slots *slots);

/* Returns how many vCPUs there are. */
size_t kvm_slots_sample(struct kvm_slots *slots, uint64_t now_ns);
