/* live.c: chooses one provider for each fact, and keeps the model fed. */
#include "fence/live.h"

#include <string.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"
#include "fence/shapes.h"

#define DOMAIN "fence"
#define BIT(source) (1ULL << (source))
/* Further behind than this, a ring may yet turn out to have overflowed. */
#define CAUGHT_UP_NS (10 * TRACE_SLACK_NS)
#define CHECK_PERIOD_NS (500 * NS_PER_MS)
/* What cannot be checked is unknown for this long, unless it had been stuck. */
#define DOUBT_NS (60 * NS_PER_S)

static struct trace_event own_event(enum fence_event kind, uint64_t value, uint64_t time_ns)
{
	struct trace_event event = {
		.shape = fence_shape(kind), .time_ns = time_ns, .resolution_ns = 1, .comm = ""
	};

	event_set_number(&event, SLOT_VALUE, value);
	return event;
}

/* Events name the thread, such as "RenderThread"; users know its process. */
static void name_process(struct live *live, const struct trace_event *cause)
{
	size_t slot = cause->tgid % NAMED_PROCESSES;
	uint32_t minute = cause->time_ns / (60 * NS_PER_S);
	struct trace_event event;
	char name[THREAD_NAME_BYTES];

	if (live->named[slot].tgid == cause->tgid && live->named[slot].minute == minute)
		return;
	live->named[slot].tgid = cause->tgid;
	live->named[slot].minute = minute;
	TEXT_SET(name, threads_get(live->environment->threads, cause->tgid)->name);
	if (!name[0])
		return;
	event = own_event(EVENT_PROCESS, cause->tgid, cause->time_ns);
	event_set_text(&event, SLOT_REASON, name);
	trace_tap_event(live->environment, &event);
	fence_feed_event(live->model, &event);
}

static void feed(void *owner, const struct trace_event *event)
{
	struct live *live = owner;

	fence_feed_event(live->model, event);
	live->checked |= event->shape->kind == EVENT_CHECKED;
	if (event->tgid && event->tgid != event->pid && !event->in_interrupt)
		name_process(live, event);
}

static void gap(void *owner, unsigned int cpu, uint64_t count, uint64_t time_ns)
{
	struct live *live = owner;

	fence_model_gap(live->model, cpu, count, time_ns);
	live->check_owed = true;
}

/* Display events wait for the hooks' answer, or a CRTC would be listed with no device too. */
static bool wanted(void *owner, const struct event_shape *shape)
{
	const struct live *live = owner;
	bool exact = hooks_sources(live->hooks) & BIT(SOURCE_EXACT_FLIPS);
	bool answered =
		live->hooks ? !hooks_busy(live->hooks) : !live->settings->bpf || !live->has_btf;
	bool decided = answered || live->sources & BIT(SOURCE_VBLANKS);

	switch (shape->kind) {
	case EVENT_VBLANK:
		return decided || exact;
	case EVENT_VBLANK_QUEUED:
	case EVENT_VBLANK_DELIVERED:
		return decided && !(exact && live->flips_proven);
	case EVENT_ATOMIC_COMMIT:
		return decided && !exact;
	case EVENT_DESTROY:
		return !live->paused && !(hooks_sources(live->hooks) & BIT(SOURCE_CHECKS));
	case EVENT_AMDGPU_QUEUE:
	case EVENT_AMDGPU_RUN:
		return !live->paused && !trace_source_offers(live->source, EVENT_SCHED_RUN);
	case EVENT_AMDGPU_RUN_ON_DEVICE:
		return !live->paused && !trace_source_offers(live->source, EVENT_SCHED_QUEUE);
	default:
		return !live->paused;
	}
}

/* In a pause, what it will have afterwards. */
static bool has_event(const struct live *live, enum fence_event event)
{
	return live->paused && event < EVENT_VBLANK ? trace_source_offers(live->source, event) :
						      trace_source_has(live->source, event);
}

static uint64_t find_sources(const struct live *live)
{
	static const struct {
		enum fence_event event;
		enum fence_source source;
	} givers[] = {
		{ EVENT_SIGNALED, SOURCE_FENCES },	 { EVENT_SCHED_RUN, SOURCE_JOBS },
		{ EVENT_AMDGPU_QUEUE, SOURCE_JOBS },	 { EVENT_I915_ADD, SOURCE_JOBS },
		{ EVENT_VBLANK, SOURCE_VBLANKS },	 { EVENT_VBLANK_DELIVERED, SOURCE_FLIPS },
		{ EVENT_ATOMIC_COMMIT, SOURCE_COMMITS },
	};
	uint64_t mask = hooks_sources(live->hooks);

	for (size_t i = 0; i < ARRAY_SIZE(givers); i++)
		if (has_event(live, givers[i].event))
			mask |= BIT(givers[i].source);
	return mask;
}

static const char *find_jobs_provider(const struct live *live)
{
	if (has_event(live, EVENT_SCHED_QUEUE))
		return "scheduler events (6.17 and later)";
	if (has_event(live, EVENT_OLD_SCHED_QUEUE))
		return "scheduler events (before 6.17)";
	return "driver events";
}

static struct trace_event sources_event(const struct live *live, uint64_t time_ns)
{
	uint64_t state = !live->tracing ? BIT(SOURCE_BLIND) : live->paused ? BIT(SOURCE_SHED) : 0;

	return own_event(EVENT_SOURCES, live->sources | state, time_ns);
}

/* The model hears of it in its place among the events, and so does a recording. */
static void announce_sources(struct live *live)
{
	struct trace_event event = sources_event(live, clock_now_ns());

	trace_source_inject(live->source, &event);
	live->check_owed = true;
	environment_wake(live->environment, DOMAIN, 2 * TRACE_SLACK_NS);
}

static void on_attached(void *owner)
{
	struct live *live = owner;

	live->hooks_failed = !hooks_sources(live->hooks);
	live->selecting = true;
	trace_source_refresh(live->source);
}

static void on_settled(void *owner)
{
	struct live *live = owner;

	live->tracing = !trace_source_failed(live->source);
	live->selecting = false;
	if (live->settings->bpf && live->has_btf && !live->hooks &&
	    trace_source_offers(live->source, EVENT_SIGNALED)) {
		live->hooks = hooks_new(&(struct hooks_config){ live->environment, live->source,
								on_attached, live });
		hooks_attach(live->hooks);
	}
	/* Until the events are back on, the hooks go on telling the signals that frames need. */
	hooks_pause(live->hooks, live->paused);
	if (live->tracing) {
		live->sources = find_sources(live);
		live->jobs_provider = find_jobs_provider(live);
	}
	announce_sources(live);
}

void live_start(struct live *live, uint64_t now_ns)
{
	struct trace_source_config source = {
		.domain = DOMAIN,
		.shapes = fence_shapes,
		.ring_bytes = live->settings->ring_bytes,
		.owner = live,
		.wanted = wanted,
		.feed = feed,
		.gap = gap,
		.settled = on_settled,
	};

	live->has_btf = file_exists("/sys/kernel/btf/vmlinux");
	live->source = live->source ?: trace_source_new(live->environment, &source);
	if (live->hooks_failed && !hooks_busy(live->hooks))
		hooks_attach(live->hooks);
	trace_source_start(live->source);
}

static void drain_hooks(struct live *live, uint64_t now_ns)
{
	struct hooks_losses lost = hooks_drain(live->hooks);
	uint64_t count = lost.detail + lost.vital;

	if (count) {
		trace_tap_gap(live->environment, DOMAIN, 0, count, now_ns);
		gap(live, 0, count, now_ns);
	}
	/* A moment of blindness tells the model that flips are missing too. */
	if (lost.vital) {
		struct trace_event event =
			own_event(EVENT_SOURCES, live->sources | BIT(SOURCE_BLIND), now_ns);

		trace_source_inject(live->source, &event);
		announce_sources(live);
		hooks_repeat_screens(live->hooks);
	}
}

static bool can_check(const struct live *live)
{
	return live->tracing && live->sources & BIT(SOURCE_CHECKS) && !hooks_busy(live->hooks);
}

bool live_has_looked(const struct live *live)
{
	return live->checked || (!hooks_busy(live->hooks) && !live->selecting && !can_check(live));
}

/* A calm machine is never asked. */
static uint64_t next_check_ns(const struct live *live)
{
	uint64_t wanted_ns =
		live->check_owed || live->paused ? 0 : fence_model_check_ns(live->model);

	return can_check(live) ? MAX(wanted_ns, live->checked_ns + CHECK_PERIOD_NS) : NEVER;
}

static void check_if_due(struct live *live, uint64_t now_ns)
{
	if (now_ns < next_check_ns(live))
		return;
	live->checked_ns = now_ns;
	live->check_owed = false;
	hooks_check(live->hooks);
}

void live_stop(struct live *live, uint64_t now_ns)
{
	struct trace_event event;

	if (!live->source)
		return;
	drain_hooks(live, now_ns);
	hooks_free(TAKE_PTR(live->hooks));
	trace_source_free(TAKE_PTR(live->source));
	live->tracing = live->hooks_failed = live->selecting = live->checked = false;
	live->sources = 0;
	event = own_event(EVENT_SOURCES, BIT(SOURCE_BLIND), now_ns);
	trace_tap_event(live->environment, &event);
	fence_feed_event(live->model, &event);
}

/* A hook pins its module, so none of these is a GPU driver. */
static bool has_hooks(const struct machine_change *change)
{
	static const char *const modules[] = { "drm", "drm_kms_helper", "gpu_sched" };

	for (size_t i = 0; change->kind == CHANGE_MODULE_LOADED && i < ARRAY_SIZE(modules); i++)
		if (strcmp(change->module, modules[i]) == 0)
			return true;
	return change->kind == CHANGE_UNKNOWN;
}

void live_changed(struct live *live, const struct machine_change *change, uint64_t now_ns)
{
	if (!live->source)
		return;
	if (live->hooks && has_hooks(change))
		hooks_attach(live->hooks);
	trace_source_changed(live->source, change);
}

void live_pause(struct live *live, bool paused, uint64_t now_ns)
{
	live->paused = paused;
	if (paused)
		hooks_pause(live->hooks, true);
	if (live->tracing && paused)
		announce_sources(live);
	if (live->source)
		trace_source_refresh(live->source);
}

/* A recording must say what was on, or its replay could not tell 0 from unknown. */
void live_tap_changed(struct live *live)
{
	struct trace_event event = sources_event(live, live->released_ns);

	memset(live->named, 0, sizeof(live->named));
	hooks_repeat_screens(live->hooks);
	live->check_owed = true;
	live->checked_ns = 0;
	environment_wake(live->environment, DOMAIN, 0);
	if (live->tracing)
		trace_tap_event(live->environment, &event);
}

uint64_t live_tick(struct live *live, uint64_t now_ns)
{
	struct trace_progress progress;
	uint64_t due_ns;

	if (!live->source)
		return NEVER;
	drain_hooks(live, now_ns);
	check_if_due(live, now_ns);
	progress = trace_source_drain(live->source, now_ns);
	live->released_ns = progress.released_ns;
	if (progress.released_ns + CAUGHT_UP_NS < now_ns)
		due_ns = fence_model_advance(live->model, progress.released_ns);
	else
		due_ns = fence_model_judge(live->model, progress.released_ns);
	fence_model_give_up(live->model,
			    now_ns - MIN(now_ns, DOUBT_NS + live->settings->limits.stuck_ns));
	if (!live->flips_proven && fence_model_has_hooked_flips(live->model)) {
		live->flips_proven = true;
		trace_source_refresh(live->source);
	}
	progress.next_ns = MIN(progress.next_ns, MAX(next_check_ns(live), now_ns));
	return MIN(progress.next_ns, due_ns == NEVER ? NEVER : due_ns + 2 * TRACE_SLACK_NS);
}
