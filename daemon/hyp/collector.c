#include "hyp/collector.h"

#include "base/memory.h"
#include "base/text.h"
#include "hyp/identity.h"
#include "hyp/report.h"
#include "hyp/source.h"

#define SPAN_CAPACITY 32768

struct settings {
	bool enabled;
	struct hyp_source_settings source;
};

struct hyp {
	const struct environment *environment;
	const struct settings *settings;
	struct span_ring *spans;
	struct hyp_model *model;
	struct hyp_reporter *reporter;
	struct hyp_source *source;
	struct status status;
	struct source_status sources[1];
};

static const struct setting setting_rows[] = {
	SETTING(struct settings, "enabled", enabled, BOOL, "yes", "Whether to collect at all."),
	SETTING(struct settings, "ring_size", source.ring_bytes, SIZE, "510K",
		"The hypervisor's ring for each CPU, which must hold 100 ms of events at 16 bytes "
		"each. It is rounded down to a size that the kernel is sure to load: 765K at most "
		"with 4 KiB pages.",
		.min = 1024, .max = 1ULL << 30),
	SETTING(struct settings, "events", source.events, TEXT, "",
		"The hypervisor's events to switch on, parted by spaces; empty for those that make "
		"up a stay. Others are counted under their own names."),
	SETTING(struct settings, "format", source.format, CHOICE, "auto",
		"auto reads raw pages, with their nanoseconds, where the kernel has them; text "
		"never does.",
		.choices = (const char *const[]){ "auto", "text", NULL }),
};
static const struct setting_table settings_table =
	SETTING_TABLE("hyp", struct settings, setting_rows, "Hypervisor residency.");

static const struct span_kind span_kinds[] = { HYP_SPAN_KINDS };

static void *create(const struct environment *environment, const void *settings)
{
	struct hyp *hyp = memory_new(1, sizeof(*hyp));

	hyp->environment = environment;
	hyp->settings = settings;
	hyp->spans = span_ring_new(SPAN_CAPACITY, span_kinds, ARRAY_SIZE(span_kinds));
	hyp->model = hyp_model_new(hyp->spans, environment->live ? hyp_identify : NULL);
	hyp->reporter = hyp_reporter_new();
	hyp->source = hyp_source_new(environment, hyp->model, &hyp->status);
	status_set(&hyp->status, STATE_NOT_APPLICABLE, NULL,
		   "the capture has no hypervisor events");
	return hyp;
}

static void destroy(void *self)
{
	struct hyp *hyp = self;

	hyp_source_free(hyp->source);
	hyp_reporter_free(hyp->reporter);
	hyp_model_free(hyp->model);
	span_ring_free(hyp->spans);
	free(hyp);
}

static void start(void *self, uint64_t now_ns)
{
	struct hyp *hyp = self;

	if (hyp->settings->enabled)
		hyp_source_start(hyp->source, &hyp->settings->source);
	else
		status_set(&hyp->status, STATE_OFF, "set `enabled = yes` in the section [hyp]",
			   "it is switched off in the configuration");
}

static void stop(void *self, uint64_t now_ns)
{
	const struct hyp *hyp = self;

	hyp_source_stop(hyp->source, now_ns);
}

static void changed(void *self, const struct machine_change *change, uint64_t now_ns)
{
	const struct hyp *hyp = self;

	hyp_source_change(hyp->source, change, now_ns);
}

static void pause_tracing(void *self, bool paused, uint64_t now_ns)
{
	const struct hyp *hyp = self;

	hyp_source_pause(hyp->source, paused);
}

static uint64_t tick(void *self, uint64_t now_ns)
{
	const struct hyp *hyp = self;

	return hyp_source_tick(hyp->source, now_ns);
}

static void finish(void *self, uint64_t whole_from_ns, uint64_t end_ns)
{
	struct hyp *hyp = self;

	if (!hyp->model->events)
		return;
	hyp_model_finish(hyp->model, end_ns);
	status_set_running(&hyp->status);
	TEXT_SET(hyp->status.provider, "hypervisor events in the capture");
}

static const struct status *status(void *self)
{
	struct hyp *hyp = self;
	enum source_state state = hyp->model->events ? SOURCE_FLOWING : SOURCE_SILENT;

	hyp->sources[0] = (struct source_status){
		.source = "hypervisor_trace",
		.state = source_state_name(status_is_collecting(&hyp->status) ? state :
										SOURCE_MISSING),
		.events = hyp->model->events,
	};
	hyp->status.sources = (struct field_list){ hyp->sources, ARRAY_SIZE(hyp->sources) };
	return &hyp->status;
}

static const void *report(void *self, const struct report_request *request)
{
	const struct hyp *hyp = self;
	struct hyp_report *result = hyp_report(hyp->reporter, hyp->model, request->detail);

	result->status = *status(self);
	return result;
}

static const struct span_ring *spans(void *self)
{
	const struct hyp *hyp = self;

	return hyp->spans;
}

uint64_t hyp_feed_event(void *self, const struct hyp_event *event)
{
	const struct hyp *hyp = self;

	return hyp_model_feed(hyp->model, event);
}

void hyp_feed_odd_line(void *self)
{
	const struct hyp *hyp = self;

	hyp->model->odd_lines++;
}

bool hyp_event_looks_whole(void *self, const struct hyp_event *event)
{
	const struct hyp_model *model = ((const struct hyp *)self)->model;

	if (event->type != HYP_ENTER && event->type != HYP_EXIT)
		return event->type == HYP_LOST;
	if (event->reason == HYP_REASON_NAMED || (model->names_vcpus && !event->names_vcpus) ||
	    (model->names_reasons && event->reason == HYP_REASON_NONE))
		return false;
	return !event->vcpu || table_find(model->tally.vcpus, &event->vcpu);
}

const struct collector_ops hyp_collector = {
	.name = "hyp",
	.settings = &settings_table,
	.report_fields = &hyp_report_fields,
	.create = create,
	.destroy = destroy,
	.start = start,
	.stop = stop,
	.restore = hyp_remote_restore,
	.changed = changed,
	.pause = pause_tracing,
	.tick = tick,
	.finish = finish,
	.status = status,
	.report = report,
	.spans = spans,
};
