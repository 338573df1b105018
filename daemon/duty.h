/*
 * duty.h: decides when a costly source is on, so that it keeps to a CPU allowance.
 * It is pure: it is told the time and the CPU used.
 *
 * Stopping when the credit runs out would cut busy stretches short and let quiet
 * ones run, and every rate would read too low. So once the credit is gone, each
 * turn is of one fixed length, and the rest between turns is drawn at random
 * round a mean that follows the cost slowly. When a turn falls has then nothing
 * to do with what the load is doing, even if the load is periodic.
 */
#pragma once

#include "common/util.h"

#define DUTY_TURN_NS (200 * NS_PER_MS)
#define DUTY_LONGEST_REST_NS (60 * NS_PER_S)
/* This much of the allowance may be saved up, so that a short burst is seen whole. */
#define DUTY_CREDIT_NS (10 * NS_PER_S)

/* Starts zeroed, but for @random. */
struct duty {
	uint64_t random;
	bool cycling;
	bool resting;
	/* The share of time that it is on, in the mean. */
	double share;

	uint64_t last_ns;
	uint64_t last_cpu_ns;
	uint64_t switch_ns;
	/* CPU time used beyond the allowance; at 0 the credit is whole. */
	double debt_ns;
	/* CPU time used and time on, both fading. */
	double cost_ns;
	double on_ns;
};

/*
 * @cpu_ns is what the source has used since start; @allowance is a share of one CPU.
 * Afterwards duty->resting says what to do. Returns when to call it again at the latest.
 */
uint64_t duty_update(struct duty *duty, uint64_t now_ns, uint64_t cpu_ns, double allowance);

/* Lets the source run, and forgets what it has cost. */
void duty_reset(struct duty *duty, uint64_t now_ns, uint64_t cpu_ns);
