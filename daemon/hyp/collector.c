#include "hyp/collector.h"

#include <bpf/libbpf.h>

#include "common/text.h"
#include "core/log.h"
#include "core/memory.h"
#include "hyp/probes.h"
#include "hyp/report.h"
#include "hyp/settings.h"

#define SPAN_CAPACITY 32768

struct hyp {
	const struct environment *environment;
	const struct hyp_settings *settings;
	struct span_ring *spans;
	struct hyp_model *model;
	struct hyp_probes *probes;
	struct hyp_reporter *reporter;
	struct hyp_source *source;
	struct status trace_status;
	struct el2 *el2;
	bool started;
	struct status status;
	struct source_status sources[3 + HYP_PROBE_SOURCES];
};

static const struct span_kind span_kinds[] = { HYP_SPAN_KINDS };

static void *create(const struct environment *environment, const void *settings)
{
	struct hyp *hyp = memory_new(1, sizeof(*hyp));

	hyp->environment = environment;
	hyp->settings = settings;
	hyp->spans = span_ring_new(SPAN_CAPACITY, span_kinds, ARRAY_SIZE(span_kinds));
	hyp->model = hyp_model_new(hyp->spans, environment);
	hyp->probes = hyp_probes_new(environment, settings, hyp->model);
	hyp->reporter = hyp_reporter_new();
	hyp->source = hyp_source_new(environment, hyp->model, &hyp->trace_status);
	hyp->el2 = el2_new(environment);
	status_set(&hyp->trace_status, STATE_NOT_APPLICABLE, NULL, "%s",
		   environment->live ? "tracing has not begun" :
				       "the capture has no hypervisor events");
	return hyp;
}

static void destroy(void *self)
{
	struct hyp *hyp = self;

	hyp_probes_free(hyp->probes);
	el2_free(hyp->el2);
	hyp_source_free(hyp->source);
	hyp_reporter_free(hyp->reporter);
	hyp_model_free(hyp->model);
	span_ring_free(hyp->spans);
	free(hyp);
}

static uint32_t next_vcpu(void *self, uint32_t tid)
{
	const struct table *vcpus = ((const struct hyp *)self)->model->tally.vcpus;
	const struct hyp_vcpu_tally *next =
		tid ? table_newer(vcpus, table_find(vcpus, &tid)) : table_oldest(vcpus);

	return next ? next->tid : 0;
}

static bool add_vcpu(void *self, uint32_t tid, struct hyp_part parts[WINDOW_COUNT],
		     struct histogram *lengths)
{
	const struct hyp *hyp = self;
	const struct hyp_vcpu_tally *vcpu = table_find(hyp->model->tally.vcpus, &tid);

	if (vcpu && parts)
		hyp_report_add_vcpu(hyp->reporter, vcpu, parts, lengths);
	return vcpu;
}

static uint64_t evicted_vcpus(void *self)
{
	return table_evictions(((const struct hyp *)self)->model->tally.vcpus);
}

static const struct stay_story *story(void *self, size_t index)
{
	const struct hyp_tally *tally = &((const struct hyp *)self)->model->tally;

	return index < ARRAY_SIZE(tally->stories) ? &tally->stories[index] : NULL;
}

static void connect(void *self, struct environment *environment)
{
	environment->stays =
		(struct stay_source){ self, next_vcpu, add_vcpu, evicted_vcpus, story };
}

static void start(void *self, uint64_t now_ns)
{
	struct hyp *hyp = self;

	if (!hyp->settings->enabled)
		return;
	hyp_source_start(hyp->source, &hyp->settings->source);
	if (hyp->settings->el2_counter && (!hyp->started || el2_has_failed(hyp->el2)))
		el2_start(hyp->el2);
	hyp->started = true;
	hyp_probes_start(hyp->probes);
}

static void stop(void *self, uint64_t now_ns)
{
	struct hyp *hyp = self;

	hyp_source_stop(hyp->source, now_ns);
	el2_stop(hyp->el2);
	hyp->started = false;
	hyp_probes_stop(hyp->probes);
}

static void changed(void *self, const struct machine_change *change, uint64_t now_ns)
{
	const struct hyp *hyp = self;

	hyp_source_change(hyp->source, change, now_ns);
	if (change->kind == CHANGE_CPU_ONLINE || change->kind == CHANGE_UNKNOWN)
		el2_reopen(hyp->el2, now_ns);
}

static void pause_tracing(void *self, bool paused, uint64_t now_ns)
{
	const struct hyp *hyp = self;

	hyp_source_pause(hyp->source, paused);
}

static uint64_t tick(void *self, uint64_t now_ns)
{
	struct hyp *hyp = self;
	uint64_t probes_ns = hyp_probes_tick(hyp->probes, now_ns);
	uint64_t trace_ns = hyp_source_tick(hyp->source, now_ns);
	uint64_t el2_ns = el2_tick(hyp->el2, now_ns, *hyp->environment->guest_exits,
				   status_is_collecting(&hyp->trace_status));

	return MIN(MIN(trace_ns, el2_ns), probes_ns);
}

static void tap_changed(void *self, uint64_t now_ns)
{
	hyp_probes_tap_changed(((const struct hyp *)self)->probes, now_ns);
}

static void finish(void *self, uint64_t whole_from_ns, uint64_t end_ns)
{
	struct hyp *hyp = self;

	if (!hyp->model->events)
		return;
	hyp_model_finish(hyp->model, end_ns);
	status_set_running(&hyp->trace_status);
	TEXT_SET(hyp->trace_status.provider, "hypervisor events in the capture");
}

static void list_sources(struct hyp *hyp)
{
	const struct status *trace = &hyp->trace_status;
	enum source_state state = hyp->model->events ? SOURCE_FLOWING : SOURCE_SILENT;
	size_t count = 0;

	hyp->sources[count++] = (struct source_status){
		.source = "hypervisor_trace",
		.state = source_state_name(status_is_collecting(trace) ? state : SOURCE_MISSING),
		.provider = trace->provider,
		.reason = trace->reason,
		.remedy = trace->remedy,
		.events = hyp->model->events,
	};
	count += hyp_source_in_place_status(hyp->source, &hyp->sources[count]);
	if (el2_was_tried(hyp->el2))
		hyp->sources[count++] = el2_status(hyp->el2);
	count += hyp_probes_status(hyp->probes, &hyp->status, &hyp->sources[count]);
	hyp->status.sources = (struct field_list){ hyp->sources, count };
}

static const struct status *status(void *self)
{
	struct hyp *hyp = self;

	if (hyp->environment->live && !hyp->settings->enabled) {
		hyp->status = (struct status){ 0 };
		status_set(&hyp->status, STATE_OFF, "set `enabled = yes` in the section [hyp]",
			   "it is switched off in the configuration");
		return &hyp->status;
	}
	hyp->status = hyp->trace_status;
	hyp->status.unfinished |= el2_has_failed(hyp->el2);
	hyp->status.starting |= el2_is_starting(hyp->el2);
	list_sources(hyp);
	return &hyp->status;
}

static const void *report(void *self, const struct report_request *request)
{
	const struct hyp *hyp = self;
	struct hyp_report *result =
		hyp_report(hyp->reporter, hyp->model, hyp->el2, request->now_ns);

	result->coarse_events = hyp_source_is_in_place(hyp->source) ? 0 : UNKNOWN;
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

int hyp_take_names(void *self, const char *path)
{
	const struct hyp *hyp = self;
	int result;

	/* Its own complaints would only repeat ours. */
	libbpf_set_print(NULL);
	result = hypercall_names_read(&hyp->model->tally.names, path);
	if (result)
		log_error("cannot take names from %s: %s; give /sys/kernel/btf/vmlinux of the "
			  "kernel that was traced",
			  path, hypercall_names_fault(result));
	return result;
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

static int call_probes(void *self, struct call *call)
{
	return hyp_probes_call(((const struct hyp *)self)->probes, call);
}

static int next_of_probes(void *self, struct call *call)
{
	return hyp_probes_next(((const struct hyp *)self)->probes, call);
}

static void close_probes(void *self, struct call *call)
{
	hyp_probes_close(((const struct hyp *)self)->probes, call);
}

static const struct method methods[] = {
	{ "ProbeHypercalls",
	  "Probes the kernel's hypercalls until the caller hangs up. It replies once they are set.",
	  NULL, &hyp_probes_reply_fields, .flags = METHOD_ROOT_ONLY | METHOD_STREAMS,
	  .call = call_probes, .next = next_of_probes, .close = close_probes },
	{ 0 },
};

const struct collector_ops hyp_collector = {
	.name = "hyp",
	.settings = &hyp_settings_table,
	.report_fields = &hyp_report_fields,
	.methods = methods,
	.create = create,
	.destroy = destroy,
	.connect = connect,
	.start = start,
	.stop = stop,
	.changed = changed,
	.pause = pause_tracing,
	.tap_changed = tap_changed,
	.tick = tick,
	.taps_lines = true,
	.finish = finish,
	.status = status,
	.report = report,
	.spans = spans,
};
