#include "fence/stall.h"

#include "fence/state.h"

/* A compositor with a frame to draw sleeps no longer, even at 30 Hz. */
#define LONG_SLEEP_NS (35 * NS_PER_MS)
#define SAMPLES 8
#define SPANS_OF_A_THREAD 96

static struct interval cut(struct interval when, struct interval to)
{
	return (struct interval){ MAX(when.from_ns, to.from_ns), MIN(when.to_ns, to.to_ns) };
}

static enum activity main_activity(const struct activity_sum *sum, uint64_t held_ns)
{
	enum activity most = ACTIVITY_WAITING;

	if (!held_ns && !sum->ns[ACTIVITY_RUNNING])
		return ACTIVITY_UNKNOWN;
	if (held_ns < sum->ns[ACTIVITY_RUNNING])
		return ACTIVITY_RUNNING;
	for (enum activity activity = most; activity <= ACTIVITY_STOPPED; activity++)
		if (sum->ns[activity] > sum->ns[most])
			most = activity;
	return most;
}

struct stall stall_of(const struct fence_model *model, struct actor actor, struct interval when)
{
	struct stall stall = { .actor = actor, .asked_ns = elapsed(when.from_ns, when.to_ns) };
	const struct stretch *longest;
	struct activity_sum sum;

	if (!actor.tid || !stall.asked_ns)
		return stall;
	activity_sum(model->activity, actor.tid, when, &sum);
	for (enum activity activity = ACTIVITY_WAITING; activity <= ACTIVITY_STOPPED; activity++)
		stall.held_ns += sum.ns[activity];
	stall.awake_ns = stall.held_ns + sum.ns[ACTIVITY_RUNNING];
	stall.longest_sleep = sum.longest[ACTIVITY_ASLEEP];
	stall.longest_sleep.when = cut(stall.longest_sleep.when, when);
	stall.activity = main_activity(&sum, stall.held_ns);
	if (stall.activity == ACTIVITY_UNKNOWN)
		return stall;
	longest = &sum.longest[stall.activity];
	stall.length_ns = sum.ns[stall.activity];
	stall.when = cut(longest->when, when);
	if (stall.when.to_ns - stall.when.from_ns < stall.length_ns / 4 * 3)
		stall.when = when;
	stall.other = stall.activity == ACTIVITY_WAITING ? sum.behind : longest->other;
	stall.inferred = longest->inferred;
	stall.actor.cpu = longest->cpu;
	return stall;
}

static struct stall longer(struct stall one, struct stall other)
{
	return other.awake_ns > one.awake_ns ? other : one;
}

struct stall stall_of_process(const struct fence_model *model, struct actor actor,
			      struct interval when)
{
	struct stall stall = stall_of(model, main_thread_of(actor), when);

	return stall.actor.tid == actor.tid ? stall : longer(stall, stall_of(model, actor, when));
}

struct waking {
	uint64_t awake_since_ns;
	uint64_t awake_until_ns;
};

/* A time that is not known counts as sleep. */
static void find_waking(void *owner, const struct stretch *stretch)
{
	struct waking *waking = owner;

	if (stretch->activity == ACTIVITY_ASLEEP)
		return;
	if (elapsed(waking->awake_until_ns, stretch->when.from_ns) > LONG_SLEEP_NS)
		waking->awake_since_ns = stretch->when.from_ns;
	waking->awake_until_ns = stretch->when.to_ns;
}

static struct stall since_sleep(const struct fence_model *model, struct actor actor,
				struct interval when)
{
	struct waking waking = { when.from_ns, when.from_ns };

	activity_each(model->activity, actor.tid, when, find_waking, &waking);
	if (elapsed(waking.awake_until_ns, when.to_ns) > LONG_SLEEP_NS)
		return (struct stall){};
	return stall_of(model, actor, (struct interval){ waking.awake_since_ns, when.to_ns });
}

struct stall stall_since_sleep(const struct fence_model *model, struct actor actor,
			       struct interval when)
{
	struct stall stall = since_sleep(model, main_thread_of(actor), when);

	if (main_thread_of(actor).tid == actor.tid)
		return stall;
	return longer(stall, since_sleep(model, actor, when));
}

/* The first CPU of which nothing is known is taken for the end, if it is past @known_cpu. */
static bool may_any_cpu_idle(const struct fence_model *model, uint32_t known_cpu, uint64_t time_ns)
{
	struct other_thread thread;
	uint32_t cpu = 0;

	for (; activity_on_cpu(model->activity, cpu, time_ns, &thread); cpu++)
		if (!thread.tid)
			return true;
	return cpu <= known_cpu;
}

struct stall stall_of_commit(const struct fence_model *model, struct actor committer,
			     struct interval when)
{
	uint64_t length_ns = elapsed(when.from_ns, when.to_ns);
	struct other_thread rival, thread;
	unsigned int held = 0;

	if (!activity_on_cpu(model->activity, committer.cpu, when.from_ns + length_ns / 2,
			     &rival) ||
	    is_kernel_thread(rival.name))
		return (struct stall){};
	for (unsigned int i = 1; i <= SAMPLES; i++) {
		uint64_t time_ns = when.from_ns + length_ns * i / SAMPLES;

		if (may_any_cpu_idle(model, committer.cpu, time_ns))
			return (struct stall){};
		held += activity_on_cpu(model->activity, committer.cpu, time_ns, &thread) &&
			thread.tid == rival.tid;
	}
	if (held < SAMPLES / 4 * 3 || rival.tid == committer.tid)
		return (struct stall){};
	return (struct stall){ committer,	 ACTIVITY_WAITING, when, length_ns, rival,
			       .inferred = true, .of_commit = true };
}

void stall_take_sleep(struct stall *stall)
{
	stall->activity = stall->longest_sleep.activity;
	stall->when = stall->longest_sleep.when;
	stall->length_ns = elapsed(stall->when.from_ns, stall->when.to_ns);
	stall->other = stall->longest_sleep.other;
	stall->inferred = true;
}

struct keeping {
	struct fence_model *model;
	struct actor actor;
	struct interval when;
	unsigned int count;
};

/* An instant on the waker's track, from which an export draws an arrow. */
static uint64_t add_wakeup(struct fence_model *model, const struct stretch *sleep)
{
	const struct other_thread *waker = &sleep->other;
	struct span *span = model_span(model, SPAN_ACTIVITY,
				       (struct interval){ sleep->when.to_ns, sleep->when.to_ns },
				       (struct actor){});

	span->pid = waker->tid;
	span->process = model_name(model, waker->name);
	span->label = model_name(model, "wakes");
	return span->id;
}

static void add_stretch(void *owner, const struct stretch *stretch)
{
	struct keeping *keeping = owner;
	struct fence_model *model = keeping->model;
	bool woken =
		stretch->activity >= ACTIVITY_BLOCKED && stretch->when.to_ns <= keeping->when.to_ns;
	struct span *span;
	uint64_t wakeup;

	if (keeping->count++ >= SPANS_OF_A_THREAD)
		return;
	wakeup = woken && stretch->other.tid ? add_wakeup(model, stretch) : 0;
	span = model_span(model, SPAN_ACTIVITY, cut(stretch->when, keeping->when), keeping->actor);
	span->cpu = stretch->cpu;
	span->cause = wakeup;
	span->label = model_name(model, activity_name(stretch->activity));
	span->cause_label =
		model_name(model, stretch->by_interrupt ? "interrupt" : stretch->other.name);
}

void stall_add_spans(struct fence_model *model, struct actor actor, struct interval when)
{
	struct keeping keeping = { model, actor, when };
	const char *name;

	if (!actor.tid || !model->activity->each || when.from_ns >= when.to_ns)
		return;
	name = threads_get(model->threads_known, actor.tid)->name;
	keeping.actor.name = model_name(model, name) ?: actor.name;
	activity_each(model->activity, actor.tid, when, add_stretch, &keeping);
}
