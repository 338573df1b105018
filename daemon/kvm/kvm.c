#include "kvm/kvm.h"

#include <string.h>

#include "common/text.h"
#include "core/memory.h"
#include "kvm/live.h"

#define LIVE_ENDED_VCPUS 64

/* It has @live or @events. */
struct kvm {
	const struct kvm_settings *settings;
	struct status status;
	bool started;
	struct kvm_model *model;
	struct kvm_report *report;
	struct kvm_live *live;
	struct kvm_events *events;
};

struct kvm *kvm_new(const struct environment *environment, const struct kvm_settings *settings,
		    struct span_ring *spans, uint8_t first_span_kind)
{
	struct kvm *kvm = memory_new(1, sizeof(*kvm));

	kvm->settings = settings;
	kvm->report = kvm_report_new();
	kvm->model = kvm_model_new(environment->live ? LIVE_ENDED_VCPUS : KVM_ENDED_LIMIT);
	kvm->model->spans = spans;
	kvm->model->first_span_kind = first_span_kind;
	if (environment->live) {
		kvm->live = kvm_live_new(environment, kvm->model, &settings->limits, &kvm->status);
		status_set(&kvm->status, STATE_OFF, NULL, "switched off in the configuration");
	} else {
		kvm->events = kvm_events_new(kvm->model, &settings->limits);
		status_set(&kvm->status, STATE_NOT_APPLICABLE, NULL,
			   "the capture has no KVM events");
	}
	return kvm;
}

void kvm_free(struct kvm *kvm)
{
	if (!kvm)
		return;
	kvm_live_free(kvm->live);
	kvm_events_free(kvm->events);
	kvm_report_free(kvm->report);
	kvm_model_free(kvm->model);
	free(kvm);
}

void kvm_start(struct kvm *kvm)
{
	kvm->started = kvm->settings->enabled;
	if (kvm->started)
		kvm_live_start(kvm->live, kvm->settings->vcpu_limit);
}

void kvm_stop(struct kvm *kvm, uint64_t now_ns)
{
	kvm->started = false;
	kvm_live_stop(kvm->live, now_ns);
	status_set(&kvm->status, STATE_OFF, NULL, "switched off in the configuration");
}

void kvm_restore(const struct environment *environment)
{
	kvm_live_restore(environment);
}

void kvm_changed(struct kvm *kvm, const struct machine_change *change)
{
	if (!kvm->started)
		return;
	kvm_live_cpus_changed(kvm->live);
	if (change->kind == CHANGE_UNKNOWN ||
	    (change->kind == CHANGE_MODULE_LOADED && strncmp(change->module, "kvm", 3) == 0))
		kvm_start(kvm);
}

void kvm_tap_changed(struct kvm *kvm, uint64_t now_ns)
{
	if (kvm->live)
		kvm_live_tap_changed(kvm->live, now_ns);
}

uint64_t kvm_tick(struct kvm *kvm, uint64_t now_ns)
{
	return kvm->live ? kvm_live_tick(kvm->live, now_ns) : NEVER;
}

void kvm_feed(struct kvm *kvm, const struct trace_event *event)
{
	kvm_events_feed(kvm->events, event);
	if (kvm->status.state == STATE_RUNNING || !kvm_events_count(kvm->events))
		return;
	status_set_running(&kvm->status);
	TEXT_SET(kvm->status.provider, "KVM events in the capture");
}

void kvm_gap(struct kvm *kvm, uint64_t time_ns)
{
	kvm_events_gap(kvm->events, time_ns);
}

const struct status *kvm_status(struct kvm *kvm)
{
	return &kvm->status;
}

struct source_status kvm_source_status(struct kvm *kvm)
{
	const struct status *status = kvm_status(kvm);
	uint64_t events = kvm->events ? kvm_events_count(kvm->events) : kvm_exits(kvm);
	enum source_state state = events ? SOURCE_FLOWING : SOURCE_SILENT;
	bool collecting = status_is_collecting(status);

	return (struct source_status){ "kvm",
				       source_state_name(collecting ? state : SOURCE_MISSING),
				       collecting ? status->provider : NULL,
				       status->reason,
				       status->remedy,
				       events };
}

uint64_t kvm_exits(const struct kvm *kvm)
{
	return kvm->model->exits;
}

bool kvm_knows(const struct kvm *kvm, uint32_t tid)
{
	return kvm_model_find(kvm->model, tid);
}

struct kvm_lists kvm_report(struct kvm *kvm, const struct report_request *request,
			    size_t spare_vcpus)
{
	struct kvm_lists lists;

	if (kvm->events)
		kvm_events_sample(kvm->events, request->now_ns);
	lists = kvm_report_fill(kvm->report, kvm->model, request->now_ns,
				request->detail || kvm->events, spare_vcpus);
	lists.machine->status = kvm->status;
	if (kvm->model->observed.from_ns == NEVER)
		lists.machine = NULL;
	return lists;
}
