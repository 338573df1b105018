/*
 * rolling.h: counters kept for each second, read back for each window.
 *
 * A row is a struct of uint64_t: first those that add up, then @maxima that
 * keep their largest value. Times may come out of order; one older than the
 * ring counts since start only.
 */
#pragma once

#include "core/window.h"

struct rolling {
	uint32_t columns;
	uint32_t maxima;
	/* The second that was used last, and its row: the next event is nearly always in it. */
	uint64_t open_ns;
	uint64_t *open_row;
	uint64_t *rows;
	uint64_t seconds[WINDOW_SLOTS];
};

/* The storage that one needs for rows of @type; it starts zeroed. */
#define ROLLING_ROWS (WINDOW_SLOTS + 1)

/* @rows is a zeroed array of ROLLING_ROWS that stays where it is. */
void rolling_init(struct rolling *rolling, void *rows, size_t row_bytes, unsigned int maxima);

/* True if the last row that was asked for is that of @time_ns too. */
static inline bool rolling_is_open(const struct rolling *rolling, uint64_t time_ns)
{
	return time_ns - rolling->open_ns < NS_PER_S;
}

COLD void *rolling_open(struct rolling *rolling, uint64_t time_ns);

/* The row to update for something that happened at @time_ns. */
static inline void *rolling_at(struct rolling *rolling, uint64_t time_ns)
{
	return rolling_is_open(rolling, time_ns) ? rolling->open_row :
						   rolling_open(rolling, time_ns);
}

/* The row of @second; NULL if it has none, or has left the ring. */
const void *rolling_find(const struct rolling *rolling, uint64_t second);

COLD void rolling_split_span(struct rolling *rolling, size_t offset, struct interval span);

/* Adds the length of @span to the member at @offset, each second its own part. */
static inline void rolling_add_span(struct rolling *rolling, size_t offset, struct interval span)
{
	if (rolling_is_open(rolling, span.to_ns) &&
	    span.to_ns - span.from_ns <= span.to_ns - rolling->open_ns)
		rolling->open_row[offset / sizeof(uint64_t)] += span.to_ns - span.from_ns;
	else
		rolling_split_span(rolling, offset, span);
}

/* Adds @row, which came about in @span: sums to each second by its part, maxima to the middle. */
void rolling_spread(struct rolling *rolling, const void *row, struct interval span);

/* Fills @rows, an array of WINDOW_COUNT. */
void rolling_read(const struct rolling *rolling, uint64_t now_ns, void *rows);

/* The same, but only @widest and the windows within it are right. */
void rolling_read_within(const struct rolling *rolling, uint64_t now_ns, enum window widest,
			 void *rows);

/* Adds the row @from, of this one's shape, to @into. */
void rolling_merge_row(const struct rolling *rolling, void *into, const void *from);
