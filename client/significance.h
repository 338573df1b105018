/* significance.h: whether two samples differ by more than chance, from their summaries alone. */
#pragma once

#include <stdbool.h>

/* One reason, VM or ring in one snapshot. */
struct sample {
	double count;
	double time_ns;
	/* What the count is divided by: the seconds traced, or 1 for a whole run. */
	double seconds;
	/* NAN where the snapshot has none. */
	double p50_ns, p99_ns, p999_ns, max_ns;
	double resolution_ns;
	/* Of a VM's lost time: the time of its vCPUs that this is a part of. Else 0. */
	double wall_ns;
};

static inline double sample_rate(const struct sample *sample)
{
	return sample->count ? sample->count / sample->seconds : 0;
}

/* NAN if it never happened. */
static inline double sample_mean_ns(const struct sample *sample)
{
	return sample->time_ns / sample->count;
}

/* Each is true if @b is worse than @a by more than the share @threshold, and not by chance. */
bool is_slower(const struct sample *a, const struct sample *b, double threshold);
bool is_more_often(const struct sample *a, const struct sample *b, double threshold);
bool has_lost_more(const struct sample *a, const struct sample *b, double threshold);
