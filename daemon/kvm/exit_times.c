#include "kvm/exit_times.h"

static uint64_t bucket_middle(unsigned int bucket)
{
	unsigned int shift = bucket < 16 ? 0 : bucket / 8 - 1;

	return ((uint64_t)(bucket - shift * 8) << shift) + (1ULL << shift) / 2;
}

struct quantiles exit_times_quantiles(const struct exit_times *times, uint64_t max_ns)
{
	static const uint64_t thousandths[] = { 500, 990, 999 };
	uint64_t values[ARRAY_SIZE(thousandths)];
	uint64_t count = 0, below = 0;
	unsigned int bucket = 0;

	for (size_t i = 0; i < ACCOUNT_BUCKETS; i++)
		count += times->buckets[i];
	if (!count)
		return (struct quantiles){ UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN };

	for (size_t i = 0; i < ARRAY_SIZE(thousandths); i++) {
		uint64_t rank = howmany(count * thousandths[i], 1000);

		while (below + times->buckets[bucket] < rank)
			below += times->buckets[bucket++];
		values[i] = rank == count ? max_ns : MIN(bucket_middle(bucket), max_ns);
	}
	return (struct quantiles){ values[0], values[1], values[2], max_ns };
}
