/* vmload.h: the part of the workload that depends on the architecture. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In each round the guest spins, halts on its own timer, and writes to MMIO. */
struct guest_plan {
	uint64_t spins;
	uint64_t halt_us;
	/* Pages that it writes to once, beside that of its code. On arm64 only. */
	uint64_t pages;
	bool protected;
};

/* Makes a VM and returns its one vCPU, ready to run. Exits on failure. */
int guest_create(int kvm, const struct guest_plan *plan);

/* @result, unless it is negative: then it exits, naming @what and errno. */
int must(int result, const char *what);
