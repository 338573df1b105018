/*
 * window.h: what "since start" and "the last 1, 10 and 60 s" mean. The last N
 * seconds are the N whole seconds of the clock before the one that is running,
 * so polling changes nothing and two readers in one second get the same figures.
 */
#pragma once

#include "common/util.h"

enum window { WINDOW_TOTAL, WINDOW_1S, WINDOW_10S, WINDOW_60S, WINDOW_COUNT };

/* A minute, the running second, and room for events a little ahead of it. */
#define WINDOW_SLOTS 64

struct interval {
	uint64_t from_ns;
	uint64_t to_ns;
};

static inline uint64_t interval_middle(struct interval span)
{
	return span.from_ns + (span.to_ns - span.from_ns) / 2;
}

static inline uint64_t window_seconds(enum window window)
{
	static const uint64_t seconds[] = { [WINDOW_1S] = 1, [WINDOW_10S] = 10, [WINDOW_60S] = 60 };

	return seconds[window];
}

/* The narrowest window that holds @second at @now_ns; all wider ones do too. */
static inline enum window window_of_second(uint64_t second, uint64_t now_ns)
{
	uint64_t age = now_ns / NS_PER_S - second;

	for (enum window window = WINDOW_1S; age && window < WINDOW_COUNT; window++)
		if (age <= window_seconds(window))
			return window;
	return WINDOW_TOTAL;
}

/* The part of @span that lies in @window at @now_ns, in nanoseconds. */
static inline uint64_t window_overlap_ns(enum window window, uint64_t now_ns, struct interval span)
{
	if (window != WINDOW_TOTAL) {
		uint64_t edge_ns = now_ns - now_ns % NS_PER_S;
		uint64_t length_ns = MIN(window_seconds(window) * NS_PER_S, edge_ns);

		span.from_ns = MAX(span.from_ns, edge_ns - length_ns);
		span.to_ns = MIN(span.to_ns, edge_ns);
	}
	return span.to_ns > span.from_ns ? span.to_ns - span.from_ns : 0;
}
