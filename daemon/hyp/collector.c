#include "hyp/collector.h"

#include "common/text.h"
#include "core/memory.h"
#include "hyp/guests.h"
#include "hyp/identity.h"
#include "hyp/report.h"
#include "hyp/settings.h"
#include "hyp/stamps.h"

#define SPAN_CAPACITY 32768
#define RETRY_NS (10 * NS_PER_S)

struct hyp {
	const struct environment *environment;
	const struct hyp_settings *settings;
	struct span_ring *spans;
	struct hyp_model *model;
	struct hyp_reporter *reporter;
	struct hyp_source *source;
	struct status trace_status;
	struct hyp_stamps *stamps;
	struct kvm *kvm;
	struct el2 *el2;
	bool started;
	bool waiting_for_stamps;
	uint64_t retry_ns;
	struct status status;
	struct source_status sources[4];
};

static const struct span_kind span_kinds[] = { HYP_SPAN_KINDS, KVM_SPAN_KINDS };

/* The trace waits for BPF, so that it has one resolution from its start. */
static void start_trace(void *self)
{
	struct hyp *hyp = self;
	bool waiting =
		hyp->settings->source.format == HYP_FORMAT_AUTO && hyp_stamps_start(hyp->stamps);

	if (hyp->waiting_for_stamps)
		hyp->environment->wake(hyp->environment->owner, 0);
	hyp->waiting_for_stamps = waiting;
	if (!waiting)
		hyp_source_start(hyp->source, &hyp->settings->source);
}

static void *create(const struct environment *environment, const void *settings)
{
	struct hyp *hyp = memory_new(1, sizeof(*hyp));

	hyp->environment = environment;
	hyp->settings = settings;
	hyp->spans = span_ring_new(SPAN_CAPACITY, span_kinds, ARRAY_SIZE(span_kinds));
	hyp->model = hyp_model_new(hyp->spans, environment->live ? hyp_identify : NULL);
	hyp->reporter = hyp_reporter_new();
	hyp->stamps = hyp_stamps_new(environment, start_trace, hyp);
	hyp->source = hyp_source_new(environment, hyp->model, &hyp->trace_status, hyp->stamps);
	hyp->kvm = kvm_new(environment, &hyp->settings->kvm, hyp->spans,
			   ARRAY_SIZE(span_kinds) - KVM_SPAN_KIND_COUNT);
	hyp->el2 = el2_new(environment);
	hyp->retry_ns = NEVER;
	status_set(&hyp->trace_status, STATE_NOT_APPLICABLE, NULL, "%s",
		   environment->live ? "tracing has not begun" :
				       "the capture has no hypervisor events");
	return hyp;
}

static void destroy(void *self)
{
	struct hyp *hyp = self;

	el2_free(hyp->el2);
	kvm_free(hyp->kvm);
	hyp_source_free(hyp->source);
	hyp_stamps_free(hyp->stamps);
	hyp_reporter_free(hyp->reporter);
	hyp_model_free(hyp->model);
	span_ring_free(hyp->spans);
	free(hyp);
}

static void start(void *self, uint64_t now_ns)
{
	struct hyp *hyp = self;

	if (!hyp->settings->enabled)
		return;
	start_trace(hyp);
	kvm_start(hyp->kvm);
	if (hyp->settings->el2_counter && !hyp->started)
		el2_start(hyp->el2);
	hyp->started = true;
}

static void stop(void *self, uint64_t now_ns)
{
	struct hyp *hyp = self;

	hyp_source_stop(hyp->source, now_ns);
	hyp_stamps_stop(hyp->stamps);
	kvm_stop(hyp->kvm, now_ns);
	el2_stop(hyp->el2);
	hyp->started = hyp->waiting_for_stamps = false;
}

static void restore(const struct environment *environment)
{
	hyp_remote_restore(environment);
	kvm_restore(environment);
}

static void changed(void *self, const struct machine_change *change, uint64_t now_ns)
{
	const struct hyp *hyp = self;

	hyp_source_change(hyp->source, change, now_ns);
	kvm_changed(hyp->kvm, change);
	if (change->kind == CHANGE_CPU_ONLINE || change->kind == CHANGE_UNKNOWN)
		el2_reopen(hyp->el2, now_ns);
}

static void tap_changed(void *self, uint64_t now_ns)
{
	const struct hyp *hyp = self;

	kvm_tap_changed(hyp->kvm, now_ns);
}

static void pause_tracing(void *self, bool paused, uint64_t now_ns)
{
	const struct hyp *hyp = self;

	hyp_source_pause(hyp->source, paused);
}

/* With one half at work the state is degraded, which nobody else tries to mend. */
static uint64_t retry(struct hyp *hyp, uint64_t now_ns)
{
	if (!hyp->started || (hyp->trace_status.state != STATE_UNAVAILABLE &&
			      kvm_status(hyp->kvm)->state != STATE_UNAVAILABLE))
		return hyp->retry_ns = NEVER;
	if (now_ns >= hyp->retry_ns) {
		hyp->retry_ns = NEVER;
		start(hyp, now_ns);
	}
	return hyp->retry_ns = MIN(hyp->retry_ns, now_ns + RETRY_NS);
}

static uint64_t tick(void *self, uint64_t now_ns)
{
	struct hyp *hyp = self;
	uint64_t trace_ns = hyp_source_tick(hyp->source, now_ns);
	uint64_t kvm_ns = kvm_tick(hyp->kvm, now_ns);
	uint64_t retry_ns = retry(hyp, now_ns);
	uint64_t el2_ns = el2_tick(hyp->el2, now_ns, kvm_exits(hyp->kvm));

	return MIN(MIN(trace_ns, kvm_ns), MIN(retry_ns, el2_ns));
}

static void feed(void *self, const struct trace_event *event)
{
	const struct hyp *hyp = self;

	kvm_feed(hyp->kvm, event);
}

static void gap(void *self, unsigned int cpu, uint64_t count, uint64_t time_ns)
{
	const struct hyp *hyp = self;

	kvm_gap(hyp->kvm, time_ns);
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

/* The worse half speaks, unless it has nothing to do on this machine. */
static void combine(struct status *whole, const struct status *trace, const struct status *kvm)
{
	static const int severity[] = { [STATE_NOT_APPLICABLE] = 1,
					[STATE_RUNNING] = 2,
					[STATE_DEGRADED] = 3,
					[STATE_UNAVAILABLE] = 4 };
	bool tracing = status_is_collecting(trace), summing = status_is_collecting(kvm);
	const struct status *worse = severity[kvm->state] > severity[trace->state] ? kvm : trace;

	*whole = *worse;
	if (worse->state == STATE_UNAVAILABLE && (tracing || summing))
		status_set(whole, STATE_DEGRADED, worse->remedy, "%s", worse->reason);
	snprintf(whole->provider, sizeof(whole->provider), "%s%s%s", tracing ? trace->provider : "",
		 tracing && summing ? "; " : "", summing ? kvm->provider : "");
	whole->starting = trace->starting || kvm->starting;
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
	if (hyp_stamps_were_tried(hyp->stamps))
		hyp->sources[count++] = hyp_stamps_status(hyp->stamps);
	hyp->sources[count++] = kvm_source_status(hyp->kvm);
	if (el2_was_tried(hyp->el2))
		hyp->sources[count++] = el2_status(hyp->el2);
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
	combine(&hyp->status, &hyp->trace_status, kvm_status(hyp->kvm));
	hyp->status.starting |= hyp->waiting_for_stamps || el2_is_starting(hyp->el2);
	list_sources(hyp);
	return &hyp->status;
}

static const void *report(void *self, const struct report_request *request)
{
	const struct hyp *hyp = self;
	struct hyp_report *result =
		hyp_report(hyp->reporter, hyp->model, hyp->el2, request->now_ns);

	hyp_report_guests(result, hyp->reporter, hyp->model, hyp->kvm, request);
	result->coarse_events = hyp_source_coarse_events(hyp->source);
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
	.settings = &hyp_settings_table,
	.report_fields = &hyp_report_fields,
	.create = create,
	.destroy = destroy,
	.start = start,
	.stop = stop,
	.restore = restore,
	.changed = changed,
	.pause = pause_tracing,
	.tap_changed = tap_changed,
	.tick = tick,
	.shapes = kvm_shapes,
	.feed = feed,
	.gap = gap,
	.finish = finish,
	.status = status,
	.report = report,
	.spans = spans,
};
