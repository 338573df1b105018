#include "kvm/collector.h"

#include <string.h>

#include "common/text.h"
#include "core/log.h"
#include "core/memory.h"
#include "kvm/live.h"
#include "kvm/losses.h"
#include "kvm/span_kinds.h"
#include "kvm/traced.h"

#define SPAN_CAPACITY 8192
#define LIVE_ENDED_VCPUS 64
/* Without detail, of the vCPUs that only the hypervisor's trace knows. */
#define LISTED_TRACED_VCPUS 32
#define NAMED_VMS 8

struct kvm_settings {
	bool section_enabled;
	bool enabled;
	uint64_t vcpu_limit;
	struct kvm_limits limits;
};

/* It has @live or @events. */
struct kvm {
	const struct environment *environment;
	const struct kvm_settings *settings;
	struct status status;
	struct source_status source;
	bool started;
	struct kvm_model *model;
	struct kvm_report *report;
	struct kvm_lists lists;
	struct kvm_live *live;
	struct whole *whole;
	struct kvm_events *events;
};

static const struct setting setting_rows[] = {
	SETTING(struct kvm_settings, "enabled", section_enabled, BOOL, "yes", NULL),
	SETTING(struct kvm_settings, "kvm", enabled, BOOL, "yes",
		"Whether BPF sums each VM's time as the host sees it. The kvm module cannot be "
		"unloaded meanwhile."),
	SETTING(struct kvm_settings, "vcpu_limit", vcpu_limit, NUMBER, "0",
		"How many vCPUs it follows at once, at 47 KiB of kernel memory each. 0 is four for "
		"each CPU, and 64 at least.",
		.max = KVM_VCPU_LIMIT),
	SETTING(struct kvm_settings, "long_exit", limits.long_exit_ns, DURATION, "1ms",
		"An exit that takes this long, halts and waits apart, is a span.", .min = 1),
	SETTING(struct kvm_settings, "long_wait", limits.long_wait_ns, DURATION, "5ms",
		"A vCPU's wait for a CPU that takes this long is a span.", .min = 1),
};
static const struct setting_table setting_table =
	SETTING_TABLE("hyp", struct kvm_settings, setting_rows, NULL);

static void set_off(struct kvm *kvm)
{
	status_set(&kvm->status, STATE_OFF, "set `enabled` and `kvm` to yes in the section [hyp]",
		   "it is switched off in the configuration");
}

static void *create(const struct environment *environment, const void *settings)
{
	struct kvm *kvm = memory_new(1, sizeof(*kvm));

	kvm->environment = environment;
	kvm->settings = settings;
	kvm->report = kvm_report_new();
	kvm->model = kvm_model_new(environment->live ? LIVE_ENDED_VCPUS : KVM_ENDED_LIMIT);
	kvm->model->spans =
		span_ring_new(SPAN_CAPACITY, kvm_span_kinds, ARRAY_SIZE(kvm_span_kinds));
	if (environment->live) {
		kvm->live =
			kvm_live_new(environment, kvm->model, &kvm->settings->limits, &kvm->status);
		kvm->whole = whole_new(environment, kvm->model);
		set_off(kvm);
	} else {
		kvm->events = kvm_events_new(environment, kvm->model, &kvm->settings->limits);
		status_set(&kvm->status, STATE_NOT_APPLICABLE, NULL,
			   "the capture has no KVM events");
	}
	return kvm;
}

static void destroy(void *self)
{
	struct kvm *kvm = self;

	whole_free(kvm->whole);
	kvm_live_free(kvm->live);
	kvm_events_free(kvm->events);
	kvm_report_free(kvm->report);
	span_ring_free(kvm->model->spans);
	kvm_model_free(kvm->model);
	free(kvm);
}

static void start(void *self, uint64_t now_ns)
{
	struct kvm *kvm = self;

	kvm->started = kvm->settings->section_enabled && kvm->settings->enabled;
	if (!kvm->started)
		return;
	kvm_live_start(kvm->live, kvm->settings->vcpu_limit);
	if (kvm->status.state != STATE_NOT_APPLICABLE)
		whole_look_for_vms(kvm->whole, now_ns);
}

static void stop(void *self, uint64_t now_ns)
{
	struct kvm *kvm = self;

	kvm->started = false;
	kvm_live_stop(kvm->live, now_ns);
	set_off(kvm);
}

static void on_waited(void *self, uint32_t tid, struct interval when, unsigned int cpu)
{
	const struct kvm *kvm = self;
	const struct kvm_vcpu *vcpu = kvm_model_find(kvm->model, tid);

	if (vcpu && when.to_ns - when.from_ns >= kvm->settings->limits.long_wait_ns)
		kvm_model_wait(kvm->model, vcpu, when, cpu);
}

static void on_ended(void *self, uint32_t tid)
{
	const struct kvm *kvm = self;

	if (kvm->events)
		kvm_events_end(kvm->events, tid);
	else if (kvm_model_find(kvm->model, tid))
		environment_wake(kvm->environment, kvm_collector.name, 0);
}

static void on_sched_loaded(void *self)
{
	const struct kvm *kvm = self;

	if (kvm->started)
		kvm_live_sched_loaded(kvm->live);
}

static void connect(void *self, struct environment *environment)
{
	struct kvm *kvm = self;

	sched_listen(environment->sched,
		     &(struct sched_listener){ kvm, on_waited, on_ended, on_sched_loaded });
	environment->guest_exits = &kvm->model->exits;
}

static void changed(void *self, const struct machine_change *change, uint64_t now_ns)
{
	const struct kvm *kvm = self;

	if (!kvm->started)
		return;
	if (change->kind == CHANGE_VMS) {
		whole_look_for_vms(kvm->whole, now_ns);
		return;
	}
	kvm_live_changed(kvm->live, change);
	if (change->kind == CHANGE_UNKNOWN ||
	    (change->kind == CHANGE_MODULE_LOADED && strncmp(change->module, "kvm", 3) == 0))
		start(self, now_ns);
}

static void tap_changed(void *self, uint64_t now_ns)
{
	kvm_live_tap_changed(((const struct kvm *)self)->live, now_ns);
}

static uint64_t tick(void *self, uint64_t now_ns)
{
	const struct kvm *kvm = self;
	uint64_t live_ns, whole_ns;

	if (kvm->events) {
		kvm_events_advance(kvm->events, now_ns);
		return NEVER;
	}
	live_ns = kvm_live_tick(kvm->live, now_ns);
	whole_ns = whole_tick(kvm->whole, now_ns);
	return MIN(live_ns, whole_ns);
}

static void feed(void *self, const struct trace_event *event)
{
	struct kvm *kvm = self;

	kvm_events_feed(kvm->events, event);
	if (kvm->status.state == STATE_RUNNING || !kvm_events_count(kvm->events))
		return;
	status_set_running(&kvm->status);
	TEXT_SET(kvm->status.provider, "KVM events in the capture");
}

static void gap(void *self, unsigned int cpu, uint64_t count, uint64_t time_ns)
{
	kvm_events_gap(((const struct kvm *)self)->events, time_ns);
}

static void finish(void *self, uint64_t whole_from_ns, uint64_t end_ns)
{
	if (((const struct kvm *)self)->model->untracked_exits)
		log_warning("the capture has more than %d vCPUs at once; the later ones are in no "
			    "figure, and the sums of time are unknown",
			    KVM_VCPU_LIMIT);
}

static const struct status *status(void *self)
{
	struct kvm *kvm = self;
	uint64_t events = kvm->events ? kvm_events_count(kvm->events) : kvm->model->exits;
	enum source_state state = events ? SOURCE_FLOWING : SOURCE_SILENT;
	bool collecting = status_is_collecting(&kvm->status);

	kvm->source =
		(struct source_status){ "kvm",
					source_state_name(collecting ? state : SOURCE_MISSING),
					collecting ? kvm->status.provider : NULL,
					kvm->status.reason,
					kvm->status.remedy,
					events };
	kvm->status.sources = (struct field_list){ &kvm->source, 1 };
	if (kvm->live)
		kvm->status.starting = kvm_live_is_starting(kvm->live);
	return &kvm->status;
}

/* Live, the host's view misses only the vCPUs that it has forgotten. */
static size_t traced_limit(const struct kvm *kvm, bool detail)
{
	size_t few = kvm->live && status_is_collecting(&kvm->status) ? 0 : LISTED_TRACED_VCPUS;

	return MIN(traced_count_unknown(&kvm->environment->stays, kvm->model),
		   detail ? SIZE_MAX : few);
}

static void list_dormant(struct kvm *kvm, const struct report_request *request)
{
	struct kvm_lists *lists = &kvm->lists;
	const struct dormant_vm *dormant;
	size_t count = whole_dormant(kvm->whole, &dormant);

	for (size_t i = 0; kvm->started && lists->vms && i < count; i++) {
		struct thread *thread = lists->spare_threads++;
		struct vm_figures *vm = &lists->vms[lists->vm_count];

		*thread = *threads_peek(kvm->environment->threads, dormant[i].pid);
		if (!kvm_is_called(request->vm, thread->vm, dormant[i].pid, 0) ||
		    kvm_model_runs(kvm->model, dormant[i].pid) ||
		    (request->worst && lists->vm_count >= request->worst))
			continue;
		kvm_vm_of_thread(vm, thread);
		vm->state = "dormant";
		vm->vcpus = dormant[i].vcpus;
		lists->vm_count++;
	}
}

static bool is_first_page(const struct report_request *request)
{
	return !request->page || !request->page->after;
}

/* Leaves room for @traced vCPUs more. */
static void list_running(struct kvm *kvm, const struct report_request *request, size_t traced)
{
	size_t dormant = whole_dormant(kvm->whole, &(const struct dormant_vm *){ NULL });
	const struct kvm_choice choice = { request, request->detail || kvm->events,
					   traced + dormant, kvm->whole };

	if (kvm->live)
		kvm_live_sample(kvm->live, request->now_ns);
	else if (is_first_page(request))
		kvm_events_sample(kvm->events, request->now_ns);
	kvm->lists = kvm_report_fill(kvm->report, kvm->model, &choice);
}

static const struct kvm_lists *list_vms(struct kvm *kvm, const struct report_request *request)
{
	list_running(kvm, request, 0);
	list_dormant(kvm, request);
	return &kvm->lists;
}

static const void *report(void *self, const struct report_request *request)
{
	struct kvm *kvm = self;
	bool first = is_first_page(request);
	size_t traced =
		!first || request->vm || request->worst ? 0 : traced_limit(kvm, request->detail);

	list_running(kvm, request, traced);
	traced_add(&kvm->lists, kvm->environment, kvm->model, traced);
	if (first)
		list_dormant(kvm, request);
	kvm->lists.machine->status = kvm->status;
	if (kvm->model->observed.from_ns == NEVER)
		kvm->lists.machine = NULL;
	return &kvm->lists;
}

static void list_names(struct kvm *kvm, uint64_t now_ns, struct vm_loss *out)
{
	const struct kvm_lists *lists =
		report(kvm, &(struct report_request){ now_ns, .worst = NAMED_VMS + 1,
						      .without_exits = true });

	for (size_t i = 0, used = 0; i < lists->vm_count; i++, used = strlen(out->known))
		snprintf(out->known + used, sizeof(out->known) - used, "%s%.30s", i ? ", " : "",
			 i < NAMED_VMS ? lists->vms[i].name : "and more");
}

static bool explain_vm(void *self, const char *vm, uint64_t now_ns, struct vm_loss *out)
{
	struct kvm *kvm = self;
	struct report_request request = { now_ns, .vm = vm, .worst = 1, .running_only = kvm->live };
	const struct kvm_lists *lists = list_vms(kvm, &request);

	/* A VM that runs comes before an earlier one of its name. */
	request.running_only = false;
	if (!lists->vm_count)
		lists = list_vms(kvm, &request);
	memset(out, 0, sizeof(*out));
	if (!lists->vm_count) {
		list_names(kvm, now_ns, out);
		return false;
	}
	losses_rank(out, lists->vms, lists->vcpus, kvm->live);
	return true;
}

static const struct span_ring *spans(void *self)
{
	return ((const struct kvm *)self)->model->spans;
}

const struct collector_ops kvm_collector = {
	.name = "kvm",
	.section = "hyp",
	.settings = &setting_table,
	.report_fields = &kvm_lists_fields,
	.create = create,
	.destroy = destroy,
	.connect = connect,
	.start = start,
	.stop = stop,
	.changed = changed,
	.tap_changed = tap_changed,
	.tick = tick,
	.shapes = kvm_shapes,
	.feed = feed,
	.gap = gap,
	.finish = finish,
	.explain_vm = explain_vm,
	.status = status,
	.report = report,
	.spans = spans,
};
