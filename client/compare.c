#include "compare.h"

#include <math.h>
#include <string.h>

#include "reply.h"

/* A change of less than a hundredth of a percent of one CPU is nobody's regression. */
#define LEAST_NS_PER_SECOND 100e3
/* One of half a CPU is no noise, however few the events. */
#define SURE_NS_PER_SECOND 500e6

/* Where a kind of row is in a snapshot. Paths are from a list's item. */
struct source {
	const char *kind;
	const char *list;
	const char *name;
	const char *qualifier;
	/* A better name, which is used if both snapshots have such names. */
	const char *alias;
	const char *count;
	const char *times[2];
	/* What p50_ns and its like are under; or only the longest. */
	const char *quantiles;
	const char *longest;
	/* Of a VM's lost time: what it is a share of. */
	const char *wall;
	/* From the snapshot's top. It is null, empty or absent if this kind was not measured. */
	const char *proof;
	const char *coverage;
	const char *resolution;
	/* @times is the length of each one, not of all. */
	bool time_is_each;
};

static const struct source sources[] = {
	{ "stay", "hyp.reasons", "reason", .count = "total.stays", .times = { "total.hyp_ns" },
	  .alias = "name", .quantiles = "total", .longest = "total.max_stay_ns",
	  .proof = "hyp.total.stays", .coverage = "hyp.total.coverage",
	  .resolution = "hyp.resolution_ns" },
	{ "hypercall", "hyp.hypercalls", "number", .alias = "name", .count = "total.calls",
	  .times = { "total.call_ns" }, .quantiles = "total", .longest = "total.max_call_ns",
	  .proof = "hyp.hypercalls" },
	{ "exit", "hyp.kvm.exits", "reason", .count = "total.count", .times = { "total.time_ns" },
	  .quantiles = "total", .proof = "hyp.kvm.total.guest_exits",
	  .resolution = "hyp.kvm.resolution_ns" },
	{ "vm", "hyp.vms", "name", .count = "total.guest_exits",
	  .times = { "total.kernel_ns", "total.vmm_ns" }, .longest = "total.max_exit_ns",
	  .proof = "hyp.kvm.total.guest_exits" },
	{ "lost", "hyp.vms", "name", .count = "vcpus", .times = { "total.lost_ns" },
	  .longest = "total.max_wait_ns", .wall = "total.wall_ns",
	  .proof = "hyp.kvm.total.lost_ns" },
	{ "disk", "hyp.vms", "name", .count = "vcpus", .times = { "whole.total.disk_wait_ns" },
	  .wall = "total.wall_ns", .proof = "hyp.kvm.total.lost_ns" },
	{ "ring", "fence.rings", "ring", "device", .count = "total.done",
	  .times = { "total.executing_ns" }, .quantiles = "total.executing",
	  .proof = "fence.total.signaled", .coverage = "fence.total.coverage" },
	{ "late", "fence.crtcs", "crtc", "device", .count = "total.missed_vblanks",
	  .times = { "period_ns" }, .time_is_each = true, .longest = "period_ns",
	  .proof = "fence.total.late_frames" },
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

/* A VM that nobody named is called by its VMM and its pid, which differs at each run. */
static void drop_pid(char *name, const json_t *item)
{
	const char *vmm = reply_text(item, "vmm", "vm");
	double pid = reply_number(item, "pid");
	char *mark = name + strlen(vmm), *end;

	if (!reply_get(item, "vcpus") || strncmp(name, vmm, strlen(vmm)) != 0 || *mark != '-')
		return;
	if (((double)strtoul(mark + 1, &end, 10) == pid || isnan(pid)) && end > mark + 1 && !*end)
		*mark = '\0';
}

static void name_item(const struct source *source, const json_t *item, char *name, size_t size)
{
	const json_t *value = reply_get(item, source->name);
	const char *qualifier =
		source->qualifier ? reply_text(item, source->qualifier, NULL) : NULL;
	int used;

	if (json_is_integer(value) && !(source->alias && reply_text(item, source->alias, NULL)))
		used = snprintf(name, size, "%s %lld", source->name, json_integer_value(value));
	else
		used = snprintf(name, size, "%.127s",
				(source->alias ? reply_text(item, source->alias, NULL) : NULL) ?:
					reply_text(item, source->name, "(none)"));
	if (qualifier)
		snprintf(name + used, size - used, " on %s", qualifier);
	drop_pid(name, item);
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
	sample->wall_ns += fmax(number_at(item, source->wall), 0);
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

/* A VM that only one run has lost no more than before. */
static void judge_loss(struct change *change, double threshold)
{
	const struct sample *a = &change->before, *b = &change->after;

	if (!a->wall_ns || !b->wall_ns)
		return;
	change->slower_ns = (b->time_ns - a->time_ns / a->wall_ns * b->wall_ns) / b->seconds;
	change->found = has_lost_more(a, b, threshold) ? FOUND_LOST_MORE :
			has_lost_more(b, a, threshold) ? FOUND_LOST_LESS :
							 0;
}

static void judge_size(struct change *change, double threshold, double sure_ns)
{
	double before_ns = change->before.time_ns / change->before.seconds;
	double added_ns = change_added_ns(change);
	bool by_length = fabs(change->slower_ns) > fabs(change->more_often_ns);

	if (added_ns > fmax(sure_ns, threshold * before_ns))
		change->found = by_length ? FOUND_SLOWER : FOUND_MORE_OFTEN;
	if (-added_ns > fmax(sure_ns, threshold * (before_ns + added_ns)))
		change->found = by_length ? FOUND_FASTER : FOUND_LESS_OFTEN;
}

static void judge(struct change *change, double threshold, double seconds)
{
	double least_ns = LEAST_NS_PER_SECOND * seconds;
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
	if (!change->found)
		judge_size(change, threshold, SURE_NS_PER_SECOND * seconds);
}

static bool has_measured(const struct source *source, const json_t *snapshot)
{
	return (reply_number(snapshot, source->proof) >= 0 ||
		json_array_size(reply_get(snapshot, source->proof))) &&
	       seconds_of(source, snapshot) > 0;
}

static void compare_source(struct comparison *comparison, const struct source *source,
			   const json_t *before, const json_t *after)
{
	bool in_before = has_measured(source, before);
	bool in_after = has_measured(source, after);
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
		if (source->wall)
			judge_loss(change, comparison->threshold);
		else
			judge(change, comparison->threshold,
			      seconds_of(source, after) / change->after.seconds);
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

/* Of those that were probed, or of Android's, whose reason is "host_hcall:17". */
static bool has_bare_numbers(const json_t *snapshot)
{
	json_t *reason;
	size_t i;

	json_array_foreach(reply_get(snapshot, "hyp.reasons"), i, reason)
		if (strstr(reply_text(reason, "reason", ""), "hcall:") &&
		    !reply_text(reason, "name", NULL))
			return true;
	json_array_foreach(reply_get(snapshot, "hyp.hypercalls"), i, reason)
		if (!reply_text(reason, "name", NULL))
			return true;
	return false;
}

/* A snapshot of the first release has none. */
static bool has_names(const struct source *source, const json_t *snapshot)
{
	return source->alias &&
	       json_object_get(json_array_get(reply_get(snapshot, source->list), 0), source->alias);
}

void compare(struct comparison *comparison, const json_t *before, const json_t *after)
{
	comparison->by_number = has_bare_numbers(before) || has_bare_numbers(after);
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		struct source source = sources[i];

		if (comparison->by_number || !has_names(&source, before) ||
		    !has_names(&source, after))
			source.alias = NULL;
		compare_source(comparison, &source, before, after);
	}
	comparison->lossy = is_lossy(before) || is_lossy(after);
	if (comparison->count)
		qsort(comparison->changes, comparison->count, sizeof(struct change), by_added_time);
}

void comparison_cleanup(struct comparison *comparison)
{
	free(comparison->changes);
}
