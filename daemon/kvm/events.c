#include "kvm/events.h"

#include <string.h>

#include "common/text.h"
#include "core/memory.h"
#include "core/table.h"
#include "kernel/proc.h"

#define KVM_RUN_COMMAND 0xae80

enum kind { NAMING, ENTRY, EXIT, RUN, RETURN, HALT, MMIO, PORT };
enum slot { WORD, CLASS_WORD, NUMBER, TID, PID, LENGTH, SLEPT, COMMAND, VMM, ADDRESS, KEPT };

/* Slots from KEPT up are not read here: they keep a recording whole for other tools. */
const struct event_shape kvm_shapes[] = {
	{ "hyptraced",
	  "kvm_vcpu_name",
	  NAMING,
	  "tid=%u pid=%u vcpu=%d vmm=%s vm=%s",
	  { { "tid", TID }, { "pid", PID }, { "vcpu", NUMBER }, { "vmm", VMM }, { "vm", WORD } },
	  SHAPE_MADE_UP },
	{ "kvm", "kvm_entry", ENTRY, "PC: %x", { { "vcpu_pc", NO_SLOT } } },
	{ "kvm", "kvm_entry", ENTRY, "vcpu %u%*", { { "vcpu_id", NUMBER } } },
	{ "kvm",
	  "kvm_exit",
	  EXIT,
	  "%y: HSR_EC: %x (%y), PC: %x",
	  { { "ret", WORD },
	    { "esr_ec", KEPT },
	    { "esr_ec", CLASS_WORD },
	    { "vcpu_pc", NO_SLOT } } },
	{ "kvm",
	  "kvm_exit",
	  EXIT,
	  "vcpu %u reason %y rip %x%*",
	  { { "vcpu_id", NUMBER }, { "exit_reason", WORD }, { "guest_rip", NO_SLOT } } },
	{ "kvm",
	  "kvm_exit",
	  EXIT,
	  "reason %y rip %x%*",
	  { { "exit_reason", WORD }, { "guest_rip", NO_SLOT } } },
	/* Older arm64 kernels name the fields otherwise, and the oldest give no reason. */
	{ "kvm",
	  "kvm_exit",
	  EXIT,
	  "%y: HSR_EC: %x (%y), PC: %x",
	  { { "idx", WORD },
	    { "exit_reason", KEPT },
	    { "exit_reason", CLASS_WORD },
	    { "vcpu_pc", NO_SLOT } } },
	{ "kvm", "kvm_exit", EXIT, "%*PC: %x", { { "vcpu_pc", NO_SLOT } } },
	{ "kvm", "kvm_userspace_exit", RETURN, "reason %y (%*", { { "reason", WORD } } },
	{ "kvm",
	  "kvm_vcpu_wakeup",
	  HALT,
	  "%{poll|wait} time %u ns%*",
	  { { "waited", SLEPT }, { "ns", LENGTH } } },
	/* What was read or written is the guest's own, and stays out of recordings. */
	{ "kvm",
	  "kvm_mmio",
	  MMIO,
	  "mmio %y len %u gpa %x val %x",
	  { { "type", KEPT }, { "len", KEPT + 1 }, { "gpa", ADDRESS }, { "val", NO_SLOT } } },
	{ "kvm",
	  "kvm_pio",
	  PORT,
	  "pio_%{read|write} at %x size %u count %u val %x%*",
	  { { "rw", KEPT },
	    { "port", ADDRESS },
	    { "size", KEPT + 1 },
	    { "count", KEPT + 2 },
	    { "val", NO_SLOT } } },
	{ "syscalls",
	  "sys_enter_ioctl",
	  RUN,
	  "fd: %x, cmd: %x, arg: %x",
	  { { "fd", NO_SLOT }, { "cmd", COMMAND }, { "arg", NO_SLOT } } },
	{ 0 },
};

struct followed_vcpu {
	uint32_t tid;
	uint32_t exit_cpu;
	struct kvm_vcpu *vcpu;
	struct vcpu_account *account;
	struct watch *watch;
};

struct kvm_events {
	const struct environment *environment;
	struct kvm_model *model;
	const struct kvm_limits *limits;
	struct table *threads;
	uint64_t now_ns;
	uint64_t count;
};

static void sample(struct kvm_events *events, const struct followed_vcpu *thread, uint64_t now_ns)
{
	events->model->sight |= sched_sight(events->environment->sched);
	culprits_take(&thread->vcpu->culprits, events->environment, thread->watch, now_ns);
	kvm_model_sample(events->model, thread->vcpu, thread->account, thread->watch, now_ns);
}

static void end_thread(struct kvm_events *events, struct followed_vcpu *thread)
{
	sample(events, thread, events->now_ns);
	kvm_model_end(events->model, thread->vcpu);
	thread->watch->vcpu = 0;
	free(thread->account);
}

static unsigned int reason_of(void *source, uint64_t code)
{
	return code;
}

struct kvm_events *kvm_events_new(const struct environment *environment, struct kvm_model *model,
				  const struct kvm_limits *limits)
{
	struct kvm_events *events = memory_new(1, sizeof(*events));

	events->environment = environment;
	events->model = model;
	events->limits = limits;
	events->threads = table_new(KVM_VCPU_LIMIT, sizeof(uint32_t), sizeof(struct followed_vcpu));
	model->reason_of = reason_of;
	return events;
}

void kvm_events_free(struct kvm_events *events)
{
	struct followed_vcpu *thread;

	if (!events)
		return;
	TABLE_FOR_EACH(events->threads, thread)
		free(thread->account);
	table_free(events->threads);
	free(events);
}

static void sample_all(struct kvm_events *events, uint64_t now_ns)
{
	struct followed_vcpu *thread;

	TABLE_FOR_EACH(events->threads, thread)
		sample(events, thread, now_ns);
}

/* Samples at the edges of seconds, so that each event counts in its own. */
static void advance(struct kvm_events *events, uint64_t now_ns)
{
	uint64_t edge_ns = now_ns - now_ns % NS_PER_S;

	if (edge_ns > events->now_ns) {
		sample_all(events, events->now_ns - events->now_ns % NS_PER_S + NS_PER_S);
		sample_all(events, edge_ns);
	}
	events->now_ns = MAX(events->now_ns, now_ns);
	events->model->observed.to_ns = events->now_ns;
}

void kvm_events_advance(struct kvm_events *events, uint64_t now_ns)
{
	advance(events, now_ns);
}

void kvm_events_sample(struct kvm_events *events, uint64_t now_ns)
{
	advance(events, now_ns);
	sample_all(events, events->now_ns);
}

void kvm_events_gap(struct kvm_events *events, uint64_t time_ns)
{
	struct followed_vcpu *thread;

	events->model->gaps++;
	/* A recording of the first release tells one gap for both kinds of event. */
	sched_gap(events->environment->sched, time_ns);
	TABLE_FOR_EACH(events->threads, thread) {
		thread->account->clock.phase = PHASE_UNKNOWN;
		thread->account->clock.since.ns = 0;
		thread->account->clock.flags = 0;
		thread->account->open_row = 0;
		/* What was given out of the open phase stays, so the sums go on from there. */
		for (size_t i = 0; i < SUM_DURATIONS; i++)
			thread->account->clock.sums[i] =
				MAX(thread->account->clock.sums[i], thread->vcpu->seen[i]);
	}
}

static void name_vcpu(const struct kvm_events *events, struct kvm_vcpu *vcpu, const char *comm)
{
	threads_note(events->environment->threads, vcpu->tid, vcpu->pid, comm);
	proc_name_vm(events->environment, vcpu->tid);
	kvm_vcpu_name(vcpu, threads_get(events->environment->threads, vcpu->tid));
	if (!vcpu->vm.name[0])
		snprintf(vcpu->vm.name, sizeof(vcpu->vm.name), "vm-%u", vcpu->tid);
}

static struct followed_vcpu *get_thread(struct kvm_events *events, uint32_t tid, uint32_t pid,
					const char *comm)
{
	bool added;
	struct followed_vcpu *thread;

	/* Pushing one out for each that comes would leave none with any figure. */
	if (table_count(events->threads) == KVM_VCPU_LIMIT && !table_find(events->threads, &tid))
		return NULL;
	thread = table_get(events->threads, &tid, &added);
	if (!added)
		return thread;
	thread->vcpu = kvm_model_begin(events->model, tid, pid, events->now_ns);
	if (!thread->vcpu) {
		table_remove(events->threads, thread);
		return NULL;
	}
	thread->account = memory_new(1, sizeof(*thread->account));
	thread->watch = sched_follow(events->environment->sched, tid);
	/* A recording names its vCPUs at its start, and one that starves has no event of KVM's. */
	thread->account->clock.since = thread_moment(&thread->watch->clock, events->now_ns);
	thread->watch->vcpu = true;
	thread->watch->least_ns = events->limits->long_wait_ns;
	name_vcpu(events, thread->vcpu, comm);
	return thread;
}

/* The kernel names what is no trap by its kind, and a class that it has no word for in hex. */
static const char *exit_name(const struct trace_event *event, char *room, size_t size)
{
	const char *word = event_text(event, WORD) ?: "";
	const char *flags = strstr(word, " FAILED_VMENTRY");

	if (flags) {
		text_copy(room, size, word, flags - word);
		return room;
	}
	return strcmp(word, "TRAP") == 0 ? event_text(event, CLASS_WORD) ?: word : word;
}

/* By the kernel's names, and by those of trace-cmd's plugin. */
static uint32_t exit_flags(const char *name)
{
	static const struct {
		const char *name;
		enum exit_flag flag;
	} known[] = {
		{ "WFx", EXIT_HALTS },
		{ "hlt", EXIT_HALTS },
		{ "idle-halt", EXIT_HALTS },
		{ "DABT_LOW", EXIT_FAULTS },
		{ "IABT_LOW", EXIT_FAULTS },
		{ "npf", EXIT_FAULTS },
		{ "EPT_VIOLATION", EXIT_FAULTS },
	};

	name += strncmp(name, "EXIT_", strlen("EXIT_")) == 0 ? strlen("EXIT_") : 0;
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (strcasecmp(name, known[i].name) == 0)
			return known[i].flag;
	return 0;
}

static bool is_interruption(const char *reason)
{
	return strcmp(reason, "KVM_EXIT_INTR") == 0 || strcmp(reason, "restart") == 0;
}

static void feed_exit(struct kvm_events *events, struct followed_vcpu *thread,
		      const struct moment *now, const struct trace_event *event)
{
	char room[KVM_REASON_BYTES];
	const char *name = exit_name(event, room, sizeof(room));

	thread->exit_cpu = event->cpu;
	account_exit(thread->account, now, name[0] ? kvm_model_reason(events->model, name) : 0,
		     exit_flags(name));
}

static void feed_own(struct kvm_events *events, struct followed_vcpu *thread,
		     const struct trace_event *event)
{
	struct vcpu_account *account = thread->account;
	struct thread_clock *clock = &thread->watch->clock;
	bool sees_switches = sched_sight(events->environment->sched) & SEES_SWITCHES;
	/* With nothing to show the sleep, a halt's whole length is in its exit. */
	bool may_be_idle = account->clock.flags & EXIT_HALTS && !sees_switches;
	struct stall stall = { 0 };
	struct moment now;

	/* Its own event proves that the thread runs, also if no switch said so. */
	if (clock->state != THREAD_RUNNING || !sees_switches) {
		clock->state = THREAD_RUNNING;
		clock->cpu = event->cpu;
		clock->since.ns = events->now_ns;
	}
	now = thread_moment(clock, events->now_ns);
	if (event_number(event, NUMBER) != UNKNOWN)
		thread->vcpu->number = (uint32_t)event_number(event, NUMBER);

	if (event->shape->kind == ENTRY)
		account_entry(account, &now, &stall);
	else if (event->shape->kind == EXIT)
		feed_exit(events, thread, &now, event);
	else if (event->shape->kind == RUN)
		account_run(account, &now);
	else if (event->shape->kind == RETURN)
		account_return(account, &now, is_interruption(event_text(event, WORD) ?: ""));
	else if (event->shape->kind != HALT)
		account_device(account, event_number(event, ADDRESS) |
						(event->shape->kind == PORT ? DEVICE_IS_PORT : 0));
	else
		account_halt(account, &now, event_number(event, LENGTH), UINT64_MAX,
			     event_number(event, SLEPT));

	if (stall.length_ns >= events->limits->long_exit_ns && !may_be_idle)
		kvm_model_exit(events->model, thread->vcpu, &stall, thread->exit_cpu, now.ns);
}

void kvm_events_end(struct kvm_events *events, uint32_t tid)
{
	struct followed_vcpu *thread = table_find(events->threads, &tid);

	advance(events, thread->watch->clock.since.ns);
	end_thread(events, thread);
	table_remove(events->threads, thread);
}

static void feed_naming(struct kvm_events *events, const struct trace_event *event)
{
	struct threads *threads = events->environment->threads;
	uint64_t number = event_number(event, NUMBER);
	struct followed_vcpu *thread =
		get_thread(events, event_number(event, TID), event_number(event, PID), event->comm);

	if (!thread)
		return;
	kvm_model_set_pid(events->model, thread->vcpu, event_number(event, PID));
	thread->vcpu->number = number > UINT32_MAX ? thread->vcpu->number : number;
	threads_note(threads, thread->tid, thread->vcpu->pid, "");
	threads_note_vm(threads, kvm_vcpu_vm(thread->vcpu), event_text(event, WORD),
			vmm_name_find(event_text(event, VMM)));
	kvm_vcpu_name(thread->vcpu, threads_get(threads, thread->tid));
}

void kvm_events_feed(struct kvm_events *events, const struct trace_event *event)
{
	static const unsigned int sights[] = { [ENTRY] = SEES_ENTRIES,
					       [MMIO] = SEES_DEVICES,
					       [PORT] = SEES_DEVICES,
					       [RETURN] = SEES_RETURNS,
					       [HALT] = SEES_HALTS };
	enum kind kind = event->shape->kind;
	struct followed_vcpu *thread;

	advance(events, event->time_ns);
	events->model->sight |= sights[kind];
	if (kind == NAMING) {
		feed_naming(events, event);
	} else if (kind != RUN || (uint32_t)event_number(event, COMMAND) == KVM_RUN_COMMAND) {
		events->count++;
		events->model->resolution_ns = event->resolution_ns;
		thread = get_thread(events, event->pid, event->tgid, event->comm);
		if (thread)
			feed_own(events, thread, event);
		else
			kvm_model_miss_exits(events->model, kind == EXIT, event->time_ns);
	}
}

uint64_t kvm_events_count(const struct kvm_events *events)
{
	return events->count;
}

struct trace_event kvm_naming_event(const struct kvm_vcpu *vcpu, uint64_t time_ns)
{
	struct trace_event event = { .shape = &kvm_shapes[0],
				     .time_ns = time_ns,
				     .resolution_ns = 1,
				     .pid = vcpu->tid,
				     .tgid = vcpu->pid,
				     .comm = vcpu->thread };

	event_set_number(&event, TID, vcpu->tid);
	event_set_number(&event, PID, vcpu->pid);
	event_set_number(&event, NUMBER, vcpu->number);
	event_set_text(&event, VMM, vcpu->vm.vmm ?: "-");
	event_set_text(&event, WORD, vcpu->vm.name);
	return event;
}
