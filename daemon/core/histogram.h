/*
 * histogram.h: durations in buckets of 1/32 of a power of two, so a quantile is
 * within 1.6% of the exact one up to 68 s. Longer values share the last bucket.
 */
#pragma once

#include "common/util.h"

#define HISTOGRAM_STEP_BITS 5
#define HISTOGRAM_BUCKETS 1024

/* Starts zeroed. 8 KiB. */
struct histogram {
	uint64_t count;
	uint64_t sum;
	uint64_t max;
	uint64_t buckets[HISTOGRAM_BUCKETS];
};

/* All are UNKNOWN when nothing was measured. */
struct quantiles {
	uint64_t p50_ns;
	uint64_t p99_ns;
	uint64_t p999_ns;
	uint64_t max_ns;
};

static inline unsigned int histogram_bucket(uint64_t value)
{
	unsigned int shift =
		63 - HISTOGRAM_STEP_BITS - __builtin_clzll(value | 1U << HISTOGRAM_STEP_BITS);
	unsigned int bucket = (shift << HISTOGRAM_STEP_BITS) + (unsigned int)(value >> shift);

	return MIN(bucket, HISTOGRAM_BUCKETS - 1);
}

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
	histogram->buckets[histogram_bucket(value)]++;
	histogram->count++;
	histogram->sum += value;
	histogram->max = MAX(histogram->max, value);
}

void histogram_merge(struct histogram *into, const struct histogram *from);

/*
 * Nearest-rank quantiles. @step is the source's resolution: they are rounded to
 * it, so that microseconds in do not give nanoseconds out. Pass 1 for none.
 */
struct quantiles histogram_quantiles(const struct histogram *histogram, uint64_t step);
