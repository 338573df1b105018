/* cadence.h: the rate that a screen keeps, in vblanks from frame to frame. */
#pragma once

#include "common/util.h"

#define HISTORY 8

/* The last few of something, in no order. */
struct history {
	uint64_t values[HISTORY];
	uint64_t added;
};

static inline void history_add(struct history *history, uint64_t value)
{
	history->values[history->added++ % HISTORY] = value;
}

static inline unsigned int history_count(const struct history *history)
{
	return MIN(history->added, HISTORY);
}

/* 0 if it is empty. */
uint64_t history_median(const struct history *history);

/* Starts zeroed. A slip is an interval one vblank longer than the shortest of late. */
struct cadence {
	struct history intervals;
	/* The frame, by intervals.added, of the last slip; 0 for none. */
	uint64_t slip;
	/* The last two distances between slips that were not close together. */
	uint64_t spacings[2];
};

/*
 * The most vblanks that a frame takes at the present rate, or 0 if there is no
 * steady one. @lenient is for a frame that is seen to have waited for a fence.
 */
uint64_t cadence_beat(const struct cadence *cadence, bool lenient);

/*
 * True if @interval is a slip that belongs to the rate: 50 frames a second on a
 * 60 Hz screen slip at every fifth. After a @rest only a like interval continues it.
 */
bool cadence_add(struct cadence *cadence, uint64_t interval, bool rest);
