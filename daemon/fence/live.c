/* live.c: chooses one provider for each fact, and keeps the model fed. */
#include "fence/live.h"

#include <string.h>

#include "common/clock.h"
#include "common/text.h"
#include "fence/shapes.h"

#define DOMAIN "fence"
#define BIT(source) (1ULL << (source))
/* Further behind than this, a ring may yet turn out to have overflowed. */
#define CAUGHT_UP_NS (10 * TRACE_SLACK_NS)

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
	if (event->tgid && event->tgid != event->pid && !event->in_interrupt)
		name_process(live, event);
}

static void gap(void *owner, unsigned int cpu, uint64_t count, uint64_t time_ns)
{
	fence_model_gap(((struct live *)owner)->model, cpu, count, time_ns);
}

/* Display events wait for the hooks' answer, or a CRTC would be listed with no device too. */
static bool wanted(void *owner, const struct event_shape *shape)
{
	const struct live *live = owner;
	bool exact = hooks_sources(live->hooks) & BIT(SOURCE_EXACT_FLIPS);
	bool answered = live->hooks ? !hooks_busy(live->hooks) : !live->settings->bpf;
	bool decided = answered || live->sources & BIT(SOURCE_VBLANKS);

	if (live->paused)
		return false;
	switch (shape->kind) {
	case EVENT_VBLANK:
		return decided || exact;
	case EVENT_VBLANK_QUEUED:
	case EVENT_VBLANK_DELIVERED:
	case EVENT_ATOMIC_COMMIT:
		return decided && !exact;
	case EVENT_AMDGPU_QUEUE:
	case EVENT_AMDGPU_RUN:
		return !trace_source_offers(live->source, EVENT_SCHED_RUN);
	case EVENT_AMDGPU_RUN_ON_DEVICE:
		return !trace_source_offers(live->source, EVENT_SCHED_QUEUE);
	default:
		return true;
	}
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
		if (trace_source_has(live->source, givers[i].event))
			mask |= BIT(givers[i].source);
	return mask;
}

static const char *find_jobs_provider(const struct live *live)
{
	if (trace_source_has(live->source, EVENT_SCHED_QUEUE))
		return "scheduler events (6.17 and later)";
	if (trace_source_has(live->source, EVENT_OLD_SCHED_QUEUE))
		return "scheduler events (before 6.17)";
	return "driver events";
}

static struct trace_event sources_event(const struct live *live, uint64_t time_ns)
{
	bool blind = live->paused || !live->tracing;

	return own_event(EVENT_SOURCES, live->sources | (blind ? BIT(SOURCE_BLIND) : 0), time_ns);
}

/* The model hears of it in its place among the events, and so does a recording. */
static void announce_sources(struct live *live)
{
	struct trace_event event = sources_event(live, clock_now_ns());

	trace_source_inject(live->source, &event);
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
	if (live->settings->bpf && !live->hooks &&
	    trace_source_offers(live->source, EVENT_SIGNALED)) {
		live->hooks = hooks_new(&(struct hooks_config){ live->environment, live->source,
								on_attached, live });
		hooks_pause(live->hooks, live->paused);
		hooks_attach(live->hooks);
	}
	if (live->tracing && !live->paused) {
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

	live->source = live->source ?: trace_source_new(live->environment, &source);
	if (live->hooks_failed && !hooks_busy(live->hooks))
		hooks_attach(live->hooks);
	trace_source_start(live->source);
}

static void drain_hooks(struct live *live, uint64_t now_ns)
{
	uint64_t lost = hooks_drain(live->hooks);

	if (lost) {
		trace_tap_gap(live->environment, DOMAIN, 0, lost, now_ns);
		fence_model_gap(live->model, 0, lost, now_ns);
	}
}

void live_stop(struct live *live, uint64_t now_ns)
{
	struct trace_event event;

	if (!live->source)
		return;
	drain_hooks(live, now_ns);
	hooks_free(TAKE_PTR(live->hooks));
	trace_source_free(TAKE_PTR(live->source));
	live->tracing = live->hooks_failed = live->selecting = false;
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
	hooks_pause(live->hooks, paused);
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
	progress = trace_source_drain(live->source, now_ns);
	live->released_ns = progress.released_ns;
	if (progress.released_ns + CAUGHT_UP_NS < now_ns)
		due_ns = fence_model_advance(live->model, progress.released_ns);
	else
		due_ns = fence_model_judge(live->model, progress.released_ns);
	return MIN(progress.next_ns, due_ns == NEVER ? NEVER : due_ns + 2 * TRACE_SLACK_NS);
}
