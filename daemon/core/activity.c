#include "core/activity.h"

/* More processes than this in one stretch of time, and none of them is the cause. */
#define BEHIND_LIMIT 16

struct summing {
	struct interval when;
	struct activity_sum *sum;
	uint64_t longest_ns[ACTIVITY_COUNT];
	size_t behind_count;
	struct other_thread behind[BEHIND_LIMIT];
	uint64_t behind_ns[BEHIND_LIMIT];
};

const char *activity_name(enum activity activity)
{
	static const char *const names[] = { "unknown", "running", "waiting", "throttled",
					     "blocked", "stopped", "asleep" };

	return names[activity];
}

void activity_watch(const struct activity_source *source, uint32_t tid)
{
	if (source->watch && tid)
		source->watch(source->self, tid);
}

void activity_each(const struct activity_source *source, uint32_t tid, struct interval when,
		   stretch_visit *visit, void *owner)
{
	if (source->each)
		source->each(source->self, tid, when, visit, owner);
}

static uint32_t process_of(const struct other_thread *thread)
{
	return thread->pid ?: thread->tid;
}

static void add_behind(struct summing *summing, const struct other_thread *other, uint64_t ns)
{
	size_t i = 0;

	while (i < summing->behind_count && process_of(&summing->behind[i]) != process_of(other))
		i++;
	if (i == BEHIND_LIMIT)
		return;
	if (i == summing->behind_count)
		summing->behind[summing->behind_count++] = *other;
	summing->behind_ns[i] += ns;
	if (summing->behind_ns[i] > summing->sum->behind_ns) {
		summing->sum->behind = summing->behind[i];
		summing->sum->behind_ns = summing->behind_ns[i];
	}
}

static void add_stretch(void *owner, const struct stretch *stretch)
{
	struct summing *summing = owner;
	struct activity_sum *sum = summing->sum;
	uint64_t ns = MIN(stretch->when.to_ns, summing->when.to_ns) -
		      MAX(stretch->when.from_ns, summing->when.from_ns);

	sum->ns[ACTIVITY_UNKNOWN] -= ns;
	sum->ns[stretch->activity] += ns;
	sum->count[stretch->activity]++;
	if (ns >= summing->longest_ns[stretch->activity]) {
		summing->longest_ns[stretch->activity] = ns;
		sum->longest[stretch->activity] = *stretch;
	}
	if (stretch->activity == ACTIVITY_WAITING && stretch->other.tid)
		add_behind(summing, &stretch->other, ns);
}

void activity_sum(const struct activity_source *source, uint32_t tid, struct interval when,
		  struct activity_sum *sum)
{
	struct summing summing = { when, sum };

	*sum = (struct activity_sum){ .ns[ACTIVITY_UNKNOWN] = when.to_ns - when.from_ns };
	activity_each(source, tid, when, add_stretch, &summing);
	sum->trouble_known =
		source->knows_trouble && source->knows_trouble(source->self, tid, when);
}
