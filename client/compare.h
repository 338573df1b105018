/* compare.h: what takes more time in one snapshot than in another, and whether that is noise. */
#pragma once

#include <jansson.h>

#include "verb.h"

/* One reason, VM or ring in one snapshot. */
struct sample {
	double count;
	double time_ns;
	/* What the count is divided by: the seconds traced, or 1 for a whole run. */
	double seconds;
	/* NAN where the snapshot has none. */
	double p50_ns, p99_ns, p999_ns, max_ns;
	double resolution_ns;
};

enum finding {
	FOUND_SLOWER = 1 << 0,
	FOUND_MORE_OFTEN = 1 << 1,
	FOUND_FASTER = 1 << 2,
	FOUND_LESS_OFTEN = 1 << 3,
};

struct change {
	const char *kind;
	char name[160];
	struct sample before, after;
	/* For each second, or each run. The two parts add up to the time added. */
	double more_often_ns, slower_ns;
	unsigned int found;
};

struct comparison {
	/* The least relative change that counts. */
	double threshold;
	bool per_run;
	/* Most time added first. */
	struct change *changes;
	size_t count;
	/* The kinds that only one of the two snapshots has measured, with commas. */
	char one_sided[160];
	/* Events were lost in one of them. */
	bool lossy;
};

/* Set @comparison's threshold and per_run first. */
void compare(struct comparison *comparison, const json_t *before, const json_t *after);
void comparison_cleanup(struct comparison *comparison);

static inline double sample_rate(const struct sample *sample)
{
	return sample->count ? sample->count / sample->seconds : 0;
}

/* NAN if it never happened. */
static inline double sample_mean_ns(const struct sample *sample)
{
	return sample->time_ns / sample->count;
}

static inline double change_added_ns(const struct change *change)
{
	return change->more_often_ns + change->slower_ns;
}
