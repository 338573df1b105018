/* collector.c: the fence domain behind the table of operations. */
#include "fence/collector.h"

#include "core/memory.h"
#include "fence/report.h"
#include "fence/shapes.h"
#include "fence/sources.h"
#include "fence/why.h"

struct fence_collector {
	struct fence_model *model;
	struct live live;
	struct source_list sources;
	struct fence_report report;
};

static const struct setting setting_rows[] = {
	SETTING(struct fence_settings, "enabled", enabled, BOOL, "yes",
		"Whether to follow fences, GPU jobs and frames."),
	SETTING(struct fence_settings, "bpf", bpf, BOOL, "yes",
		"Whether to hook what stock kernels have no event for: commits, flips, members of "
		"arrays, polls and errors. Without it, causes are inferred. The hooks keep DRM's "
		"common modules from being unloaded."),
	SETTING(struct fence_settings, "threads", threads, BOOL, "yes",
		"Whether the live daemon asks the scheduler what the compositor and its clients "
		"did. "
		"Without it there are no applications, and no thread is blamed. A replay always "
		"asks."),
	SETTING(struct fence_settings, "stuck_after", limits.stuck_ns, DURATION, "2s",
		"How long a job, a flip or a fence that someone waits for may be pending.",
		.min = 10 * NS_PER_MS, .max = 3600 * NS_PER_S),
	SETTING(struct fence_settings, "idle_after", limits.idle_ns, DURATION, "100ms",
		"A screen that nobody works on for this long after a frame was due is idle, and "
		"its next frame is not late.",
		.min = NS_PER_MS, .max = 10 * NS_PER_S),
	SETTING(struct fence_settings, "ring_size", ring_bytes, SIZE, "512K",
		"The size of each CPU's trace ring.", .min = 16 << 10, .max = 64 << 20),
};
static const struct setting_table settings =
	SETTING_TABLE("fence", struct fence_settings, setting_rows,
		      "Fences, GPU jobs and the frames that wait for them.");

static void *create(const struct environment *environment, const void *values)
{
	struct fence_collector *self = memory_reserve(sizeof(*self));
	const struct fence_settings *chosen = values;

	self->model = fence_model_new(&chosen->limits);
	if (!environment->live)
		fence_model_connect(self->model, &environment->activity, environment->threads);
	self->live.environment = environment;
	self->live.settings = chosen;
	self->live.model = self->model;
	return self;
}

static struct fence_model *model_of(void *self)
{
	return ((struct fence_collector *)self)->model;
}

static struct live *live_of(void *self)
{
	return &((struct fence_collector *)self)->live;
}

static void destroy(void *self)
{
	live_stop(live_of(self), live_of(self)->released_ns);
	fence_model_free(model_of(self));
	memory_release(self, sizeof(struct fence_collector));
}

static void start(void *self, uint64_t now_ns)
{
	const struct environment *environment = live_of(self)->environment;

	fence_model_connect(model_of(self),
			    live_of(self)->settings->threads ? &environment->activity : NULL,
			    environment->threads);
	if (live_of(self)->settings->enabled)
		live_start(live_of(self), now_ns);
}

static void stop(void *self, uint64_t now_ns)
{
	live_stop(live_of(self), now_ns);
}

static void changed(void *self, const struct machine_change *change, uint64_t now_ns)
{
	live_changed(live_of(self), change, now_ns);
}

static void set_paused(void *self, bool paused, uint64_t now_ns)
{
	live_pause(live_of(self), paused, now_ns);
}

static void tap_changed(void *self, uint64_t now_ns)
{
	live_tap_changed(live_of(self));
}

/* Only its end shows whether a capture wrapped, so a replay calls nothing stuck before. */
static uint64_t tick(void *self, uint64_t now_ns)
{
	if (live_of(self)->environment->live)
		return live_tick(live_of(self), now_ns);
	return fence_model_advance(model_of(self), now_ns);
}

static void feed(void *self, const struct trace_event *event)
{
	fence_feed_event(model_of(self), event);
}

static void gap(void *self, unsigned int cpu, uint64_t count, uint64_t time_ns)
{
	fence_model_gap(model_of(self), cpu, count, time_ns);
}

static void finish(void *self, uint64_t whole_from_ns, uint64_t end_ns)
{
	fence_model_finish(model_of(self), whole_from_ns, end_ns);
}

static const struct status *status(void *owner)
{
	struct fence_collector *self = owner;

	if (self->live.environment->live)
		sources_describe_live(&self->live, &self->report.status, &self->sources);
	else
		sources_describe_capture(self->model, &self->report.status, &self->sources);
	self->report.status.unfinished = self->live.hooks_failed;
	return &self->report.status;
}

static const void *report(void *owner, const struct report_request *request)
{
	struct fence_collector *self = owner;

	status(self);
	fence_report_fill(&self->report, self->model, request->now_ns, request->detail);
	if (self->live.environment->live && !live_has_looked(&self->live) && !self->report.hung)
		self->report.hung = UNKNOWN;
	return &self->report;
}

static const struct span_ring *spans(void *self)
{
	return fence_model_spans(model_of(self));
}

static int explain(void *self, struct call *call, struct explanation *out)
{
	return why_answer(model_of(self), call, out);
}

const struct collector_ops fence_collector = {
	.name = "fence",
	.settings = &settings,
	.report_fields = &fence_report_fields,
	.create = create,
	.destroy = destroy,
	.start = start,
	.stop = stop,
	.changed = changed,
	.pause = set_paused,
	.tap_changed = tap_changed,
	.tick = tick,
	.shapes = fence_shapes,
	.feed = feed,
	.gap = gap,
	.finish = finish,
	.explain = explain,
	.status = status,
	.report = report,
	.spans = spans,
};
