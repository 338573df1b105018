#include "compare.h"

#include <math.h>
#include <string.h>

#include "reply.h"

/* Many rows are tested at once, so one in 30,000 may pass by chance, not one in 20. */
#define STANDARD_ERRORS 4
/* Fewer events say nothing of their spread. */
#define LEAST_COUNT 20
/* A change of less than a hundredth of a percent of one CPU is nobody's regression. */
#define LEAST_NS_PER_SECOND 100e3
/* The 99th percentile of a normal distribution, and the error of its median. */
#define NORMAL_P99 2.326
#define MEDIAN_ERROR 1.253

/* Where a kind of row is in a snapshot. Paths are from a list's item. */
struct source {
	const char *kind;
	const char *list;
	const char *name;
	const char *qualifier;
	const char *count;
	const char *times[2];
	/* What p50_ns and its like are under; or only the longest. */
	const char *quantiles;
	const char *longest;
	/* From the snapshot's top. It is null, or absent, if this kind was not measured. */
	const char *proof;
	const char *coverage;
	const char *resolution;
	/* @times is the length of each one, not of all. */
	bool time_is_each;
};

static const struct source sources[] = {
	{ "stay", "hyp.reasons", "reason", .count = "total.stays", .times = { "total.hyp_ns" },
	  .quantiles = "total", .proof = "hyp.total.stays", .coverage = "hyp.total.coverage",
	  .resolution = "hyp.resolution_ns" },
	{ "exit", "hyp.kvm.exits", "reason", .count = "total.count", .times = { "total.time_ns" },
	  .quantiles = "total", .proof = "hyp.kvm.total.guest_exits",
	  .resolution = "hyp.kvm.resolution_ns" },
	{ "vm", "hyp.vms", "name", .count = "total.guest_exits",
	  .times = { "total.kernel_ns", "total.vmm_ns" }, .longest = "total.max_exit_ns",
	  .proof = "hyp.kvm.total.guest_exits" },
	{ "ring", "fence.rings", "ring", "device", .count = "total.done",
	  .times = { "total.executing_ns" }, .quantiles = "total.executing",
	  .proof = "fence.total.signaled", .coverage = "fence.total.coverage" },
	{ "late", "fence.crtcs", "crtc", "device", .count = "total.missed_vblanks",
	  .times = { "period_ns" }, .time_is_each = true, .longest = "period_ns",
	  .proof = "fence.total.late_frames", .coverage = "fence.total.coverage" },
};

static double number_at(const json_t *object, const char *path)
{
	return object && path ? reply_number(object, path) : NAN;
}

static double seconds_of(const struct source *source, const json_t *snapshot)
{
	double coverage = number_at(snapshot, source->coverage);

	return reply_number(snapshot, "daemon.uptime_ns") / 1e9 * (coverage > 0 ? coverage : 1);
}

static void name_item(const struct source *source, const json_t *item, char *name, size_t size)
{
	const json_t *value = reply_get(item, source->name);
	const char *qualifier =
		source->qualifier ? reply_text(item, source->qualifier, NULL) : NULL;
	int used;

	if (json_is_integer(value))
		used = snprintf(name, size, "%s %lld", source->name, json_integer_value(value));
	else
		used = snprintf(name, size, "%.70s", reply_text(item, source->name, "(none)"));
	if (qualifier)
		snprintf(name + used, size - used, " on %s", qualifier);
}

/* @places has the index of each change of this kind, by its name. */
static struct change *find_change(struct comparison *comparison, json_t *places, const char *kind,
				  const char *name)
{
	const struct sample nothing = {
		.p50_ns = NAN, .p99_ns = NAN, .p999_ns = NAN, .max_ns = NAN
	};
	const json_t *place = json_object_get(places, name);
	struct change *change;

	if (place)
		return &comparison->changes[json_integer_value(place)];
	json_object_set_new_nocheck(places, name, json_integer((json_int_t)comparison->count));
	change = &comparison->changes[comparison->count++];
	*change = (struct change){ .kind = kind, .before = nothing, .after = nothing };
	snprintf(change->name, sizeof(change->name), "%s", name);
	return change;
}

/* VMs of one name are one row. */
static void add_item(struct sample *sample, const struct source *source, const json_t *item)
{
	const json_t *quantiles = source->quantiles ? reply_get(item, source->quantiles) : NULL;
	double count = reply_number(item, source->count);
	double time_ns = fmax(number_at(item, source->times[0]), 0) +
			 fmax(number_at(item, source->times[1]), 0);

	sample->count += count;
	sample->time_ns += source->time_is_each ? time_ns * count : time_ns;
	sample->p50_ns = number_at(quantiles, "p50_ns");
	sample->p99_ns = number_at(quantiles, "p99_ns");
	sample->p999_ns = number_at(quantiles, "p999_ns");
	sample->max_ns = fmax(sample->max_ns, fmax(number_at(quantiles, "max_ns"),
						   number_at(item, source->longest)));
}

static void add_list(struct comparison *comparison, json_t *places, const struct source *source,
		     const json_t *snapshot, bool is_after)
{
	const json_t *list = reply_get(snapshot, source->list);
	char name[sizeof(comparison->changes->name)];
	json_t *item;
	size_t i;

	comparison->changes =
		reallocarray(comparison->changes, comparison->count + json_array_size(list) + 1,
			     sizeof(struct change));
	if (!comparison->changes)
		exit(fail("out of memory"));
	json_array_foreach(list, i, item) {
		struct change *change;

		if (!(reply_number(item, source->count) > 0) ||
		    isnan(number_at(item, source->times[0])))
			continue;
		name_item(source, item, name, sizeof(name));
		change = find_change(comparison, places, source->kind, name);
		add_item(is_after ? &change->after : &change->before, source, item);
	}
}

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

/* A few long outliers hide a change of the mean, but not one of the median. */
static bool is_slower(const struct sample *a, const struct sample *b, double threshold)
{
	double rise_ns = sample_mean_ns(b) - sample_mean_ns(a);

	if (a->count < LEAST_COUNT || b->count < LEAST_COUNT || !(rise_ns > 0))
		return false;
	if (rise_ns > threshold * sample_mean_ns(a) && !isnan(a->max_ns + b->max_ns) &&
	    rise_ns > STANDARD_ERRORS * sqrt(variance_of_mean(a) + variance_of_mean(b)))
		return true;
	return b->p50_ns - fmax(a->resolution_ns, b->resolution_ns) > (1 + threshold) * a->p50_ns &&
	       log(b->p50_ns / a->p50_ns) > STANDARD_ERRORS * sqrt(variance_of_log_median(a) +
								   variance_of_log_median(b));
}

/* If the rate were the same, the events would fall to the two by their lengths. */
static bool is_more_often(const struct sample *a, const struct sample *b, double threshold)
{
	double share = b->seconds / (a->seconds + b->seconds);
	double both = a->count + b->count;

	return sample_rate(b) > (1 + threshold) * sample_rate(a) &&
	       b->count - both * share - 0.5 > STANDARD_ERRORS * sqrt(both * share * (1 - share));
}

static void judge(struct change *change, double threshold, double least_ns)
{
	const struct sample *a = &change->before, *b = &change->after;
	double old_mean_ns = sample_mean_ns(a->count ? a : b);

	change->more_often_ns = (sample_rate(b) - sample_rate(a)) * old_mean_ns;
	change->slower_ns = b->count ? (sample_mean_ns(b) - old_mean_ns) * sample_rate(b) : 0;
	if (change->slower_ns > least_ns && is_slower(a, b, threshold))
		change->found |= FOUND_SLOWER;
	if (change->more_often_ns > least_ns && is_more_often(a, b, threshold))
		change->found |= FOUND_MORE_OFTEN;
	if (change->slower_ns < -least_ns && is_slower(b, a, threshold))
		change->found |= FOUND_FASTER;
	if (change->more_often_ns < -least_ns && is_more_often(b, a, threshold))
		change->found |= FOUND_LESS_OFTEN;
}

static void compare_source(struct comparison *comparison, const struct source *source,
			   const json_t *before, const json_t *after)
{
	bool in_before = reply_number(before, source->proof) >= 0 && seconds_of(source, before) > 0;
	bool in_after = reply_number(after, source->proof) >= 0 && seconds_of(source, after) > 0;
	size_t used = strlen(comparison->one_sided);
	json_auto_t *places = json_object();
	size_t first = comparison->count;

	if (in_before != in_after)
		snprintf(comparison->one_sided + used, sizeof(comparison->one_sided) - used, "%s%s",
			 used ? ", " : "", source->kind);
	if (!in_before || !in_after)
		return;
	add_list(comparison, places, source, before, false);
	add_list(comparison, places, source, after, true);
	for (size_t i = first; i < comparison->count; i++) {
		struct change *change = &comparison->changes[i];

		change->before.seconds = comparison->per_run ? 1 : seconds_of(source, before);
		change->after.seconds = comparison->per_run ? 1 : seconds_of(source, after);
		change->before.resolution_ns = fmax(number_at(before, source->resolution), 1);
		change->after.resolution_ns = fmax(number_at(after, source->resolution), 1);
		judge(change, comparison->threshold,
		      LEAST_NS_PER_SECOND * seconds_of(source, after) / change->after.seconds);
	}
}

static int by_added_time(const void *left, const void *right)
{
	double a = change_added_ns(left), b = change_added_ns(right);

	return (a < b) - (a > b);
}

static bool is_lossy(const json_t *snapshot)
{
	return reply_number(snapshot, "hyp.total.lost_events") > 0 ||
	       reply_number(snapshot, "hyp.kvm.gaps") > 0 ||
	       json_is_false(reply_get(snapshot, "fence.total.complete"));
}

void compare(struct comparison *comparison, const json_t *before, const json_t *after)
{
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		compare_source(comparison, &sources[i], before, after);
	comparison->lossy = is_lossy(before) || is_lossy(after);
	if (comparison->count)
		qsort(comparison->changes, comparison->count, sizeof(struct change), by_added_time);
}

void comparison_cleanup(struct comparison *comparison)
{
	free(comparison->changes);
}
