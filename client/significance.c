#include "significance.h"

#include <math.h>

/* Many rows are tested at once, so one in 30,000 may pass by chance, not one in 20. */
#define STANDARD_ERRORS 4
/* Fewer events say nothing of their spread. */
#define LEAST_COUNT 20
/* The 99th percentile of a normal distribution, and the error of its median. */
#define NORMAL_P99 2.326
#define MEDIAN_ERROR 1.253
#define CHANCE 3e-5
/* A VM that loses this much more of its time has lost more, and from the second on, for sure. */
#define LEAST_LOST_SHARE 0.05
#define SURE_LOST_SHARE 0.25

/* From the quantiles. With only the longest, the most that it can be. */
static double variance_of_mean(const struct sample *sample)
{
	double p999_ns = isnan(sample->p999_ns) ? sample->max_ns : sample->p999_ns;
	double mean_ns = sample_mean_ns(sample);
	double square = 0.5 * pow(sample->p50_ns, 2) + 0.49 * sample->p50_ns * sample->p99_ns +
			0.009 * sample->p99_ns * p999_ns + 0.001 * p999_ns * sample->max_ns +
			pow(sample->max_ns, 2) / sample->count;

	return fmax(fmin(square, mean_ns * sample->max_ns) - pow(mean_ns, 2), 0) / sample->count;
}

/* As if durations were log-normal. */
static double variance_of_log_median(const struct sample *sample)
{
	return pow(MEDIAN_ERROR * log(sample->p99_ns / sample->p50_ns) / NORMAL_P99, 2) /
	       sample->count;
}

/* The fewest events of @sample that its quantiles and its sum allow to be over @level_ns.
 * The others are taken to average @usual_ns at most: if not, it is slower anyway. */
static double least_over(const struct sample *sample, double level_ns, double usual_ns)
{
	const double shares[] = { 0.5, 0.99, 0.999, 1 };
	const double tops_ns[] = { sample->p50_ns, sample->p99_ns, sample->p999_ns,
				   sample->max_ns };
	double least = sample->max_ns > level_ns, below_ns = 0, done = 0;

	for (int i = 0; i < 4; i++) {
		if (tops_ns[i] > level_ns)
			least = fmax(least, floor((1 - shares[i]) * sample->count));
		below_ns += (shares[i] - done) * sample->count * fmin(tops_ns[i], level_ns);
		done = shares[i];
	}
	below_ns = fmin(below_ns, usual_ns * sample->count);
	return least ? fmax(least, ceil((sample->time_ns - below_ns) / sample->max_ns)) : 0;
}

/*
 * A few very long events leave every quantile alone, and swell the variance as
 * much as the mean. But even with a tail as heavy as 1/x, an event is seldom many
 * times as long as the other run's longest, and several together more seldom still.
 */
static bool has_longer_tail(const struct sample *a, const struct sample *b, double threshold)
{
	double longest_ns = fmax(a->max_ns, a->resolution_ns);

	for (int doublings = 0; doublings < 32 && !isnan(a->max_ns); doublings++) {
		double times = ldexp(1, doublings);

		if (pow(b->count / (b->count + times * a->count),
			least_over(b, times * longest_ns, (1 + threshold) * sample_mean_ns(a))) <
		    CHANCE)
			return true;
	}
	return false;
}

/* By the mean, the tail or the median: long outliers hide a change of the first. */
bool is_slower(const struct sample *a, const struct sample *b, double threshold)
{
	double rise_ns = sample_mean_ns(b) - sample_mean_ns(a);

	if (a->count < LEAST_COUNT || b->count < LEAST_COUNT || !(rise_ns > 0))
		return false;
	if (rise_ns > threshold * sample_mean_ns(a) && !isnan(a->max_ns + b->max_ns) &&
	    rise_ns > STANDARD_ERRORS * sqrt(variance_of_mean(a) + variance_of_mean(b)))
		return true;
	if (rise_ns > threshold * sample_mean_ns(a) && has_longer_tail(a, b, threshold))
		return true;
	return b->p50_ns - fmax(a->resolution_ns, b->resolution_ns) > (1 + threshold) * a->p50_ns &&
	       log(b->p50_ns / a->p50_ns) > STANDARD_ERRORS * sqrt(variance_of_log_median(a) +
								   variance_of_log_median(b));
}

/* If the rate were the same, the events would fall to the two by their lengths. */
bool is_more_often(const struct sample *a, const struct sample *b, double threshold)
{
	double share = b->seconds / (a->seconds + b->seconds);
	double both = a->count + b->count;

	return sample_rate(b) > (1 + threshold) * sample_rate(a) &&
	       b->count - both * share - 0.5 > STANDARD_ERRORS * sqrt(both * share * (1 - share));
}

/* One long wait is chance, unless it is much of the run. */
bool has_lost_more(const struct sample *a, const struct sample *b, double threshold)
{
	double before = a->time_ns / a->wall_ns, rise = b->time_ns / b->wall_ns - before;

	return rise > threshold * before && rise > LEAST_LOST_SHARE &&
	       (rise > SURE_LOST_SHARE || !(rise * b->wall_ns < STANDARD_ERRORS * b->max_ns));
}
