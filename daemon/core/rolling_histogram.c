#include "core/rolling_histogram.h"

#include <string.h>

static void merge_slot(struct histogram *into, const struct rolling_histogram *rolling, size_t slot)
{
	const struct histogram_second *from = &rolling->seconds[slot];
	unsigned int last = histogram_bucket(from->max);

	if (!from->count)
		return;
	into->count += from->count;
	into->sum += from->sum;
	into->max = MAX(into->max, from->max);
	/* Whole blocks, which the compiler turns into vector additions. */
	for (unsigned int block = 0; block <= last; block += 32)
		for (size_t i = 0; i < 32; i++)
			into->buckets[block + i] += rolling->buckets[slot][block + i];
}

bool rolling_histogram_open_second(struct rolling_histogram *rolling, uint64_t second)
{
	size_t slot = second % WINDOW_SLOTS;

	if (second < rolling->seconds[slot].second)
		return false;
	if (rolling->seconds[slot].count) {
		merge_slot(&rolling->retired, rolling, slot);
		memset(rolling->buckets[slot], 0, sizeof(rolling->buckets[slot]));
	}
	rolling->seconds[slot] = (struct histogram_second){ .second = second };
	return true;
}

void rolling_histogram_read(const struct rolling_histogram *rolling, uint64_t now_ns,
			    struct histogram out[WINDOW_COUNT])
{
	memset(out, 0, WINDOW_COUNT * sizeof(*out));
	for (size_t slot = 0; slot < WINDOW_SLOTS; slot++)
		merge_slot(&out[window_of_second(rolling->seconds[slot].second, now_ns)], rolling,
			   slot);
	histogram_merge(&out[WINDOW_10S], &out[WINDOW_1S]);
	histogram_merge(&out[WINDOW_60S], &out[WINDOW_10S]);
	histogram_merge(&out[WINDOW_TOTAL], &out[WINDOW_60S]);
	histogram_merge(&out[WINDOW_TOTAL], &rolling->retired);
}
