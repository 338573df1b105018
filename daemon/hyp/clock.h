/*
 * clock.h: puts one CPU's timestamps on one line, and finds the steps in them.
 *
 * The kernel stores a step back as a 59-bit delta, so times gain multiples of
 * 2^59. Without hVHE they also drop by about the uptime round each guest run,
 * and then return.
 */
#pragma once

#include "common/util.h"

#define HYP_CLOCK_BITS 59
/* Corrections of drift are microseconds; a step of this size will be taken back. */
#define HYP_CLOCK_LARGE_STEP_NS ((int64_t)NS_PER_MS)

/* Starts zeroed. */
struct hyp_clock {
	/* The last timestamp, less its jumps. */
	int64_t last_ns;
	/* How far a large step has dropped it; 0 once it has returned. */
	int64_t drop_ns;
};

/* The low 59 bits as a signed number, at the source's resolution. */
static inline int64_t hyp_clock_unjump(uint64_t time_ns, uint32_t resolution_ns)
{
	const int shift = 64 - HYP_CLOCK_BITS;
	int64_t unjumped = (int64_t)(time_ns << shift) >> shift;

	/* 2^59 is no whole number of microseconds. */
	if (time_ns >> (HYP_CLOCK_BITS - 1))
		unjumped -= (unjumped % resolution_ns + resolution_ns) % resolution_ns;
	return unjumped;
}

/* The time of the last event, with a large step undone. */
static inline uint64_t hyp_clock_now(const struct hyp_clock *clock)
{
	return (uint64_t)MAX(clock->last_ns + clock->drop_ns, 0);
}

/*
 * Moves to @time_ns, from hyp_clock_unjump(). False if the clock stepped, so that
 * the time since the last event is not known. @in_guest says how that time was spent.
 */
static inline bool hyp_clock_advance(struct hyp_clock *clock, int64_t time_ns, bool in_guest)
{
	int64_t delta_ns = time_ns - clock->last_ns;

	clock->last_ns = time_ns;
	if (delta_ns < 0) {
		if (-delta_ns >= HYP_CLOCK_LARGE_STEP_NS)
			clock->drop_ns -= delta_ns;
		return false;
	}
	if (!clock->drop_ns || delta_ns < clock->drop_ns - clock->drop_ns / 8)
		return true;
	/* The clock returns inside the hypervisor; a guest may just have run that long. */
	if (in_guest)
		return true;
	clock->drop_ns = 0;
	return false;
}
