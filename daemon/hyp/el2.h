/*
 * el2.h: each CPU's share of time at EL2, from a cycle counter that counts nowhere
 * else. Reading one interrupts its CPU, so it asks for no tick to do so, and reads at
 * most once a second; a window is known only if it was read often enough.
 */
#pragma once

#include "core/collector.h"

/* The @cpu of el2_read() that stands for the whole machine. */
#define EL2_ALL_CPUS CPU_LIMIT

/* UNKNOWN and NAN where nothing was counted. */
struct el2_window {
	uint64_t ns;
	double share;
};

struct el2;

struct el2 *el2_new(const struct environment *environment);
void el2_free(struct el2 *el2);

/* Does nothing but on arm64 with KVM. */
void el2_start(struct el2 *el2);
/* Within a second. A counter dies when its CPU goes offline. */
void el2_reopen(struct el2 *el2, uint64_t now_ns);
void el2_stop(struct el2 *el2);

/*
 * Under VHE the counters cannot count, so silent ones are given back, unless the
 * hypervisor is @traced, which rules VHE out. They get one more try once @exits, the
 * count of guests' exits, grows. Returns when it next needs to run, or NEVER.
 */
uint64_t el2_tick(struct el2 *el2, uint64_t now_ns, uint64_t exits, bool traced);

/* One more than the highest CPU that has a share; 0 until the counter has proved itself. */
unsigned int el2_cpu_count(const struct el2 *el2);

void el2_read(const struct el2 *el2, unsigned int cpu, uint64_t now_ns,
	      struct el2_window windows[WINDOW_COUNT]);

/* Its strings are borrowed until the next call of any function here. */
struct source_status el2_status(const struct el2 *el2);
bool el2_was_tried(const struct el2 *el2);
bool el2_is_starting(const struct el2 *el2);
/* The opener failed, so el2_start() is worth another try. */
bool el2_has_failed(const struct el2 *el2);
