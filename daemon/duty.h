/*
 * duty.h: decides when a costly source is on, so that it keeps to a CPU allowance.
 * It is pure: it is told the time and the CPU used.
 *
 * Stopping when the credit runs out would cut busy stretches short and let quiet
 * ones run, and every rate would read too low. So once the credit is gone, the
 * source is on for a share of each cycle that follows the cost slowly, and the rest
 * of the cycle is drawn at random. When a turn falls has then nothing to do with
 * what the load is doing, even if the load is periodic.
 *
 * One quiet turn ends a steady storm. A load that comes and goes has quiet turns
 * all the time, so it is over only after more in a row than chance would give.
 */
#pragma once

#include "common/util.h"

#define DUTY_CYCLE_NS (2 * NS_PER_S)
#define DUTY_LONGEST_REST_NS (60 * NS_PER_S)
/* This much of the allowance may be saved up, so that a short burst is seen whole. */
#define DUTY_CREDIT_NS (10 * NS_PER_S)

/* Starts zeroed, but for the first two. */
struct duty {
	uint64_t random;
	uint64_t shortest_turn_ns;
	bool cycling;
	bool resting;
	/* The share of time that it is on, in the mean. */
	double share;

	uint64_t last_ns;
	uint64_t last_cpu_ns;
	uint64_t switch_ns;
	uint64_t next_turn_ns;
	/* CPU time used beyond the allowance; at 0 the credit is whole. */
	double debt_ns;
	/* CPU time used and time on, both fading. */
	double cost_ns;
	double on_ns;

	/* The last turn: its length, the CPU time before it, and when its cost will be known. */
	uint64_t turn_ns;
	uint64_t turn_cpu_ns;
	uint64_t settled_ns;
	/* The quiet turns in a row; and the turns before those, fading. */
	unsigned int streak;
	double quiet_turns;
	double turns;
	uint64_t calm_since_ns;
};

/*
 * @cpu_ns is what the source has used since start; @allowance is a share of one CPU.
 * Afterwards duty->resting says what to do. Returns when to call it again at the latest.
 */
uint64_t duty_update(struct duty *duty, uint64_t now_ns, uint64_t cpu_ns, double allowance);

/* Lets the source run, and forgets what it has cost. */
void duty_reset(struct duty *duty, uint64_t now_ns, uint64_t cpu_ns);
