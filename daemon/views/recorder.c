#include "views/recorder.h"

#include "core/memory.h"
#include "views/recorder_parts.h"
#include "views/span_copy.h"

#define SPAN_CAPACITY 4096
/* Fences that come later than this after a frame are of other work. */
#define FRAMES_FLOW_NS (5 * NS_PER_S)

static const struct setting setting_rows[] = {
	SETTING(struct recorder_settings, "enabled", enabled, BOOL, "yes",
		"Save an incident when a health rule breaks or someone runs hyptracectl mark."),
	SETTING(struct recorder_settings, "before", before_ns, DURATION, "10s",
		"How far back an incident reaches, if memory still holds that much.",
		.min = NS_PER_S, .max = 600 * NS_PER_S),
	SETTING(struct recorder_settings, "quota", quota_bytes, SIZE, "64M",
		"The disk space for incidents. Old ones go once a new one is safe; the newest "
		"always stays.",
		.min = 4096),
	SETTING(struct recorder_settings, "rule_interval", rule_interval_ns, DURATION, "1min",
		"The least time between two incidents of broken rules.", .min = NS_PER_S),
	SETTING(struct recorder_settings, "mark_interval", mark_interval_ns, DURATION, "10s",
		"The least time between two marks.", .min = NS_PER_S),
	SETTING(struct recorder_settings, "cpu_waits", cpu_waits, BOOL, "yes",
		"While frames flow, follow the scheduling of the compositor, its clients and the "
		"threads of their fences. Without it no application is known, and no thread is "
		"blamed."),
};
static const struct setting_table setting_table =
	SETTING_TABLE("incidents", struct recorder_settings, setting_rows, "The flight recorder.");

static const struct method methods[] = {
	{ "Mark", "Saves the last seconds as an incident, and replies once it is on disk.",
	  &mark_parameter_fields, &incident_fields, .call = mark_call, .next = mark_next },
	{ "Incidents", "The incidents that are kept.", &incident_list_parameter_fields,
	  &incident_list_fields, .call = incidents_call },
	{ "Export", "The recorder, an incident or a capture as a Perfetto trace, in pieces.",
	  &export_parameter_fields, &export_piece_fields, .flags = METHOD_STREAMS | METHOD_FOLLOWS,
	  .call = export_call, .next = export_next, .close = export_close },
	{ "Record", "Every hyp and fence event from now on, as text. One caller at a time.",
	  &record_parameter_fields, &record_piece_fields,
	  .flags = METHOD_STREAMS | METHOD_ROOT_ONLY, .call = record_call, .next = record_next,
	  .close = record_close },
	{ "StopRecord", "Ends Record, once the events up to now have been sent.", NULL, NULL,
	  .flags = METHOD_ROOT_ONLY, .call = stop_record_call },
	{ 0 },
};

static void *create(struct hub *hub, const void *settings)
{
	struct recorder *recorder = memory_new(1, sizeof(*recorder));

	recorder->hub = hub;
	recorder->settings = settings;
	recorder->watch = hub->environment.activity.watch;
	recorder->spans = span_ring_new(SPAN_CAPACITY, &incident_span_kind, 1);
	recorder->history = hub_view(hub, history_view.name);
	incident_store_open(&recorder->store,
			    hub->environment.live ? hub->environment.state_dir : NULL);
	recorder->store.worker = hub->environment.worker;
	return recorder;
}

static void destroy(void *self)
{
	struct recorder *recorder = self;

	exports_finish(recorder);
	for (size_t i = 0; i < TRIGGER_COUNT; i++)
		free(recorder->slots[i].incident.why);
	span_copy_free(recorder->copy);
	perfetto_export_free(recorder->perfetto_export);
	incident_store_close(&recorder->store);
	span_ring_free(recorder->spans);
	free(recorder);
}

static void watch_threads(struct recorder *recorder, uint64_t now_ns)
{
	const struct span_ring *ring = history_ring_of(recorder->history, ROLE(FRAME))->ring;
	uint64_t number = MAX(recorder->watched_spans, span_ring_first(ring));

	/* The setting holds for the watches that the fence model asks for too. */
	recorder->hub->environment.activity.watch =
		recorder->settings->cpu_waits ? recorder->watch : NULL;
	for (; number < ring->written; number++) {
		const struct span *span = span_ring_get(ring, number);

		if (span_role(ring, span) == ROLE_FRAME)
			recorder->last_frame_ns = now_ns;
		if (span_has_role(ring, span,
				  ROLE(FRAME) | ROLE(JOB) | ROLE(FENCE) | ROLE(FENCE_WAIT)) &&
		    recorder->last_frame_ns && now_ns < recorder->last_frame_ns + FRAMES_FLOW_NS)
			activity_watch(&recorder->hub->environment.activity, span->pid);
	}
	recorder->watched_spans = ring->written;
}

static uint64_t tick(void *self, uint64_t now_ns)
{
	struct recorder *recorder = self;
	uint64_t incidents_ns, recording_ns;

	if (!recorder->hub->environment.live)
		return NEVER;
	watch_threads(recorder, now_ns);
	incidents_ns = incidents_tick(recorder, now_ns);
	recording_ns = recording_tick(recorder, now_ns);
	return MIN(incidents_ns, recording_ns);
}

static const struct span_ring *spans(void *self)
{
	return ((const struct recorder *)self)->spans;
}

const struct view_ops recorder_view = {
	.name = "incidents",
	.settings = &setting_table,
	.methods = methods,
	.create = create,
	.destroy = destroy,
	.tick = tick,
	.alarm = incidents_alarm,
	.spans = spans,
};
