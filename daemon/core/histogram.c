#include "core/histogram.h"

#define STEPS (1U << HISTOGRAM_STEP_BITS)

/* The least value that falls into @bucket. */
static uint64_t bucket_floor(unsigned int bucket)
{
	if (bucket < STEPS)
		return bucket;
	return (uint64_t)(STEPS + bucket % STEPS) << (bucket / STEPS - 1);
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	unsigned int last = histogram_bucket(from->max);

	into->count += from->count;
	into->sum += from->sum;
	into->max = MAX(into->max, from->max);
	for (unsigned int i = 0; i <= last; i++)
		into->buckets[i] += from->buckets[i];
}

/* The middle of the multiples of @step that fall into @bucket. */
static uint64_t bucket_value(const struct histogram *histogram, unsigned int bucket, uint64_t step)
{
	uint64_t middle;

	if (bucket == HISTOGRAM_BUCKETS - 1)
		return histogram->max;
	middle = (bucket_floor(bucket) + bucket_floor(bucket + 1) - 1) / 2;
	return MIN((middle + step / 2) / step * step, histogram->max);
}

struct quantiles histogram_quantiles(const struct histogram *histogram, uint64_t step)
{
	static const unsigned int per_mille[] = { 500, 990, 999 };
	uint64_t values[ARRAY_SIZE(per_mille)];
	uint64_t below = 0;
	unsigned int bucket = 0;

	if (!histogram->count)
		return (struct quantiles){ UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN };

	for (size_t i = 0; i < ARRAY_SIZE(per_mille); i++) {
		uint64_t rank = (histogram->count * per_mille[i] + 999) / 1000;

		while (bucket < HISTOGRAM_BUCKETS - 1 && below + histogram->buckets[bucket] < rank)
			below += histogram->buckets[bucket++];
		values[i] = rank == histogram->count ? histogram->max :
						       bucket_value(histogram, bucket, step);
	}
	return (struct quantiles){ values[0], values[1], values[2], histogram->max };
}
