#include "fence/cadence.h"

/* Fewer frames in a row than this are no cadence. */
#define CADENCE_FRAMES 3

static unsigned int count_between(const struct history *history, uint64_t least, uint64_t most)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < history_count(history); i++)
		count += history->values[i] >= least && history->values[i] <= most;
	return count;
}

static uint64_t shortest(const struct history *history)
{
	uint64_t least = UINT32_MAX;

	for (unsigned int i = 0; i < history_count(history); i++)
		least = MIN(least, history->values[i]);
	return least;
}

uint64_t cadence_beat(const struct cadence *cadence, bool lenient)
{
	const struct history *intervals = &cadence->intervals;
	uint64_t usual = history_median(intervals), least = shortest(intervals);
	unsigned int alike = count_between(intervals, usual, usual);

	if (usual == 1 && alike >= CADENCE_FRAMES &&
	    (lenient || alike * 4 >= history_count(intervals) * 3))
		return 1;
	if (alike >= HISTORY - 1)
		return usual;
	/* Film on a 60 Hz screen takes 2 and 3 in turn. */
	return count_between(intervals, least, least + 1) == HISTORY ? least + 1 : 0;
}

static bool is_like(uint64_t one, uint64_t other)
{
	return one && other && MAX(one, other) - MIN(one, other) <= 1 + other / 8;
}

static bool add_slip(struct cadence *cadence)
{
	uint64_t spacing = cadence->slip ? cadence->intervals.added - cadence->slip : 0;
	bool recurs =
		is_like(spacing, cadence->spacings[0]) || is_like(spacing, cadence->spacings[1]);

	cadence->slip = cadence->intervals.added;
	if (spacing <= HISTORY)
		return spacing;
	cadence->spacings[1] = cadence->spacings[0];
	cadence->spacings[0] = spacing;
	return recurs;
}

bool cadence_add(struct cadence *cadence, uint64_t interval, bool rest)
{
	struct history *intervals = &cadence->intervals;
	bool slipped;

	if (rest && !is_like(interval, intervals->values[(intervals->added - 1) % HISTORY]))
		*cadence = (struct cadence){};
	slipped = interval == shortest(intervals) + 1;
	history_add(intervals, interval);
	return slipped && add_slip(cadence);
}
