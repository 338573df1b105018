/* compare.h: what takes more time in one snapshot than in another, and whether that is noise. */
#pragma once

#include <jansson.h>

#include "significance.h"
#include "verb.h"

enum finding {
	FOUND_SLOWER = 1 << 0,
	FOUND_MORE_OFTEN = 1 << 1,
	FOUND_FASTER = 1 << 2,
	FOUND_LESS_OFTEN = 1 << 3,
	FOUND_LOST_MORE = 1 << 4,
	FOUND_LOST_LESS = 1 << 5,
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
	/* Hypercalls were matched by their numbers, which differ between kernels. */
	bool by_number;
};

/* Set @comparison's threshold and per_run first. */
void compare(struct comparison *comparison, const json_t *before, const json_t *after);
void comparison_cleanup(struct comparison *comparison);

static inline double change_added_ns(const struct change *change)
{
	return change->more_often_ns + change->slower_ns;
}
