/*
 * rolling_histogram.h: a histogram for each second, read back for each window.
 * It takes 270 KiB when every second is in use, so take it from
 * memory_reserve() and keep few: machine-wide, not for each CPU or process.
 */
#pragma once

#include "core/histogram.h"
#include "core/window.h"

struct histogram_second {
	uint64_t second;
	uint64_t count;
	uint64_t sum;
	uint64_t max;
};

/* Starts zeroed. */
struct rolling_histogram {
	struct histogram_second seconds[WINDOW_SLOTS];
	struct histogram retired;
	uint32_t buckets[WINDOW_SLOTS][HISTOGRAM_BUCKETS];
};

/* False if @second is older than the ring. */
bool rolling_histogram_open_second(struct rolling_histogram *rolling, uint64_t second);

static inline void rolling_histogram_add(struct rolling_histogram *rolling, uint64_t time_ns,
					 uint64_t value)
{
	uint64_t second = time_ns / NS_PER_S;
	struct histogram_second *slot = &rolling->seconds[second % WINDOW_SLOTS];

	if (slot->second != second && !rolling_histogram_open_second(rolling, second)) {
		histogram_add(&rolling->retired, value);
		return;
	}
	rolling->buckets[second % WINDOW_SLOTS][histogram_bucket(value)]++;
	slot->count++;
	slot->sum += value;
	slot->max = MAX(slot->max, value);
}

void rolling_histogram_read(const struct rolling_histogram *rolling, uint64_t now_ns,
			    struct histogram out[WINDOW_COUNT]);
