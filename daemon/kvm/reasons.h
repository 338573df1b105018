/* reasons.h: the kernel's own names for the codes that the KVM programs count exits by. */
#pragma once

#include "core/collector.h"

struct kvm_reasons;

/* Asks the opener for kvm_exit's format. @ready runs once, from the loop, even if that fails. */
struct kvm_reasons *kvm_reasons_new(const struct environment *environment,
				    void (*ready)(void *owner), void *owner);
void kvm_reasons_free(struct kvm_reasons *reasons);

/* A code that the kernel has no name for is given as a number. */
void kvm_reason_name(const struct kvm_reasons *reasons, char *name, size_t size, uint64_t code);
