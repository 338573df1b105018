#include "kvm/report.h"

#include <math.h>
#include <string.h>

#include "common/order.h"
#include "core/buffer.h"
#include "core/memory.h"

/* A snapshot must stay small while VMs come and go. */
#define LISTED_ENDED_VCPUS 16
#define LISTED_ENDED_NS (300 * NS_PER_S)
/* A page ends with the VM that reaches this. */
#define PAGE_VCPUS 64

struct kvm_report {
	struct kvm_figures machine;
	struct exit_figures machine_exits[KVM_REASON_LIMIT];

	/* These change only with the second, and take long to read. */
	struct recent_quantiles {
		uint64_t second;
		struct quantiles windows[WINDOW_COUNT];
	} recent[KVM_REASON_LIMIT];

	struct buffer vms, vcpus, exits, threads;
	struct exit_figures *next_exit;
	const struct kvm_vcpu *sorted[KVM_VCPU_LIMIT + KVM_ENDED_LIMIT + 1];
	struct candidate {
		const struct kvm_vcpu *const *vcpus;
		size_t count;
		bool ended;
		uint64_t lost_ns;
	} candidates[KVM_VCPU_LIMIT + KVM_ENDED_LIMIT + 1];
	size_t candidate_count;
	struct kvm_sums vm_sums, sums;
};

struct kvm_report *kvm_report_new(void)
{
	return memory_reserve(sizeof(struct kvm_report));
}

void kvm_report_free(struct kvm_report *report)
{
	if (!report)
		return;
	buffer_free(&report->vms);
	buffer_free(&report->vcpus);
	buffer_free(&report->exits);
	buffer_free(&report->threads);
	memory_release(report, sizeof(*report));
}

static void fill_recent(struct kvm_report *report, const struct kvm_reason *reason,
			struct exit_window *windows, uint64_t now_ns)
{
	struct recent_quantiles *recent = &report->recent[reason->tally.reason];
	struct exit_times times[WINDOW_COUNT];

	if (recent->second != now_ns / NS_PER_S + 1) {
		recent->second = now_ns / NS_PER_S + 1;
		rolling_read(&reason->recent_times, now_ns, times);
		for (size_t i = WINDOW_1S; i < WINDOW_COUNT; i++)
			recent->windows[i] =
				exit_times_quantiles(&times[i], windows[i].quantiles.max_ns);
	}
	for (size_t i = WINDOW_1S; i < WINDOW_COUNT; i++)
		windows[i].quantiles = recent->windows[i];
}

/* The machine's times are not known for a window in which some vCPU had no room. */
static void drop_partial_times(struct kvm_figures *machine, const struct kvm_model *model,
			       uint64_t now_ns)
{
	const struct interval since = { model->untracked_ns, NEVER };

	for (enum window window = 0; window < WINDOW_COUNT; window++) {
		struct kvm_window *out = &machine->windows[window];

		if (window != WINDOW_TOTAL && model->untracked_ns < now_ns &&
		    window_overlap_ns(window, now_ns, since) == window_seconds(window) * NS_PER_S)
			continue;
		memset(out->times, 0xff, sizeof(out->times));
		out->wall_ns = out->lost_ns = out->throttled_ns = UNKNOWN;
	}
}

static void fill_machine(struct kvm_report *report, const struct kvm_model *model, uint64_t now_ns)
{
	struct kvm_figures *machine = &report->machine;
	struct kvm_sums *sums = &report->sums;

	machine->view = "host";
	machine->resolution_ns = model->resolution_ns;
	machine->running_vcpus = model->vcpu_count - model->ended_count;
	machine->untracked_exits = model->untracked_exits;
	machine->lost_spans = model->lost_spans;
	machine->gaps = model->gaps;

	kvm_sums_of_machine(sums, model, now_ns);
	kvm_figures_fill(machine->windows, sums, model->sight, now_ns);
	if (model->untracked_exits)
		drop_partial_times(machine, model, now_ns);
	kvm_figures_fill_exits(report->machine_exits, sums, model, now_ns);
	for (size_t i = 0; i < sums->reason_count; i++)
		fill_recent(report, model->reasons[sums->reasons[i].reason],
			    report->machine_exits[i].windows, now_ns);
	machine->exits = (struct field_list){ report->machine_exits, sums->reason_count };
}

static int by_vm(const void *left, const void *right)
{
	const struct kvm_vcpu *one = *(const struct kvm_vcpu *const *)left;
	const struct kvm_vcpu *other = *(const struct kvm_vcpu *const *)right;
	uint64_t key = (uint64_t)kvm_vcpu_vm(one) << 32 | one->tid;
	uint64_t other_key = (uint64_t)kvm_vcpu_vm(other) << 32 | other->tid;

	return (key > other_key) - (key < other_key);
}

/* Those that ended before this are left out. */
static uint64_t listed_from_ns(const struct kvm_model *model, uint64_t now_ns)
{
	uint64_t newest[LISTED_ENDED_VCPUS] = { 0 };

	for (size_t i = 0; i < model->vcpu_count; i++) {
		uint64_t ended_ns = model->vcpus[i]->ended_ns;

		for (size_t j = 0; j < ARRAY_SIZE(newest) && ended_ns != NEVER; j++) {
			uint64_t older_ns = MIN(newest[j], ended_ns);

			newest[j] = MAX(newest[j], ended_ns);
			ended_ns = older_ns;
		}
	}
	return MAX(newest[ARRAY_SIZE(newest) - 1], less(now_ns, LISTED_ENDED_NS));
}

/* How many vCPUs from @vcpus on are of one VM. */
static size_t vm_length(const struct kvm_vcpu *const *vcpus, size_t left)
{
	size_t length = 1;

	while (length < left && kvm_vcpu_vm(vcpus[length]) == kvm_vcpu_vm(vcpus[0]))
		length++;
	return length;
}

bool kvm_is_called(const char *asked, const char *name, uint64_t pid, uint64_t tid)
{
	char *end;
	uint64_t number = asked ? strtoull(asked, &end, 10) : 0;

	return !asked || strncmp(asked, name, VM_NAME_BYTES - 1) == 0 ||
	       (number && !*end && (number == pid || number == tid));
}

static uint64_t recently_lost_ns(const struct kvm_vcpu *vcpu, bool all, uint64_t now_ns)
{
	struct vcpu_row rows[WINDOW_COUNT];

	rolling_read(&vcpu->rolling, now_ns, rows);
	return kvm_lost_ns(&rows[all ? WINDOW_TOTAL : WINDOW_60S]);
}

/* A VM is listed whole or not at all. */
static bool is_wanted(struct candidate *vm, const struct kvm_choice *choice, uint64_t from_ns)
{
	const struct report_request *request = choice->request;
	bool recent = false, called = false;

	vm->ended = true;
	for (size_t i = 0; i < vm->count; i++) {
		const struct kvm_vcpu *vcpu = vm->vcpus[i];

		vm->ended &= vcpu->ended_ns != NEVER;
		recent |= vcpu->ended_ns >= from_ns;
		called |= kvm_is_called(request->vm, vcpu->vm.name, vcpu->pid, vcpu->tid);
	}
	return recent && called && !(vm->ended && request->running_only);
}

static int by_loss(const void *left, const void *right)
{
	const struct candidate *one = left, *other = right;

	return order(other->lost_ns, one->lost_ns) ?:
						     order(one->vcpus[0]->tid, other->vcpus[0]->tid);
}

static void rank(struct candidate *vms, size_t count, const struct kvm_choice *choice)
{
	for (struct candidate *vm = vms; vm < vms + count; vm++)
		for (size_t i = 0; i < vm->count; i++)
			vm->lost_ns += recently_lost_ns(vm->vcpus[i], choice->all,
							choice->request->now_ns);
	qsort(vms, count, sizeof(*vms), by_loss);
}

static void choose(struct kvm_report *report, const struct kvm_model *model,
		   const struct kvm_choice *choice)
{
	const struct report_request *request = choice->request;
	uint64_t from_ns = choice->all || request->vm ? 0 : listed_from_ns(model, request->now_ns);
	size_t count = 0;

	memcpy(report->sorted, model->vcpus, model->vcpu_count * sizeof(void *));
	qsort(report->sorted, model->vcpu_count, sizeof(void *), by_vm);
	for (size_t first = 0, length; first < model->vcpu_count; first += length) {
		length = vm_length(report->sorted + first, model->vcpu_count - first);
		report->candidates[count] = (struct candidate){ report->sorted + first, length };
		count += is_wanted(&report->candidates[count], choice, from_ns);
	}
	if (request->worst && (count > request->worst || !request->any_order))
		rank(report->candidates, count, choice);
	report->candidate_count = MIN(count, request->worst ?: count);
}

static size_t count_chosen_vcpus(const struct kvm_report *report)
{
	size_t count = 0;

	for (size_t i = 0; i < report->candidate_count; i++)
		count += report->candidates[i].count;
	return count;
}

static void keep_page(struct kvm_report *report, struct vm_page *page)
{
	const struct candidate *vm = report->candidates, *end = vm + report->candidate_count;

	while (vm < end && page->after && kvm_vcpu_vm(vm->vcpus[0]) <= page->after)
		vm++;
	report->candidate_count = 0;
	for (size_t vcpus = 0; vm < end && vcpus < PAGE_VCPUS; vcpus += vm++->count)
		report->candidates[report->candidate_count++] = *vm;
	page->after = vm < end ? kvm_vcpu_vm(vm[-1].vcpus[0]) : 0;
}

static struct field_list fill_exits(struct kvm_report *report, const struct kvm_sums *sums,
				    const struct kvm_model *model, uint64_t now_ns)
{
	struct field_list list = { report->next_exit, sums->reason_count };

	kvm_figures_fill_exits(report->next_exit, sums, model, now_ns);
	report->next_exit += list.count;
	return list;
}

static void fill_vcpu(struct kvm_report *report, struct vcpu_figures *out,
		      const struct kvm_vcpu *vcpu, const struct kvm_model *model,
		      const struct report_request *request)
{
	uint64_t now_ns = request->now_ns;

	*out = (struct vcpu_figures){ .tid = vcpu->tid,
				      .pid = vcpu->pid ?: UNKNOWN,
				      .number = vcpu->number,
				      .vm = vcpu->vm.name,
				      .thread = vcpu->thread,
				      .process = vcpu->vm.process,
				      .cgroup = vcpu->vm.cgroup,
				      .ended = vcpu->ended_ns != NEVER,
				      .hold = vcpu->hold };
	kvm_sums_of_vcpu(&report->sums, vcpu, request);
	kvm_figures_fill(out->windows, &report->sums, model->sight, now_ns);
	out->exits = fill_exits(report, &report->sums, model, now_ns);
}

/* Keeps the busiest; an address that comes late to a full list must beat its least. */
static void add_device(struct vm_figures *vm, const struct device_row *row)
{
	struct device_figures more = { row->address & DEVICE_IS_PORT ? "port" : "mmio",
				       row->address & ~DEVICE_IS_PORT, row->lead };
	struct device_figures *items = vm->device_items;
	size_t place = 0;

	while (place < vm->devices.count && (items[place].address != more.address ||
					     strcmp(items[place].space, more.space) != 0))
		place++;
	if (place < vm->devices.count)
		more.exits += items[place].exits;
	else if (place < LISTED_DEVICES)
		vm->devices.count++;
	else if (items[--place].exits >= more.exits)
		return;
	for (; place && items[place - 1].exits < more.exits; place--)
		items[place] = items[place - 1];
	items[place] = more;
}

static const char *state_of(const struct candidate *vm)
{
	size_t running = 0, frozen = 0, paused = 0;

	for (size_t i = 0; i < vm->count; i++) {
		const struct vcpu_hold *hold = &vm->vcpus[i]->hold;

		running += vm->vcpus[i]->ended_ns == NEVER;
		frozen += hold->since_ns && hold->sum == SUM_FROZEN;
		paused += hold->since_ns && hold->sum == SUM_PAUSED;
	}
	if (!running)
		return "ended";
	return frozen == running ? "frozen" : paused == running ? "paused" : "running";
}

static void name_vm(struct vm_figures *vm, const struct candidate *chosen)
{
	const struct kvm_vcpu *first = chosen->vcpus[0];

	*vm = (struct vm_figures){ .name = first->vm.name,
				   .vmm = first->vm.vmm,
				   .pid = first->pid ?: UNKNOWN,
				   .process = first->vm.process,
				   .cgroup = first->vm.cgroup,
				   .uuid = first->vm.uuid,
				   .vcpus = chosen->count,
				   .ended = chosen->ended,
				   .state = state_of(chosen),
				   .waited_behind.items = vm->culprit_items,
				   .devices.items = vm->device_items };
	pod_from_cgroup(vm->pod, vm->cgroup);
}

/* A guest that waits for its disk halts, so only the cgroup's pressure tells. */
static void infer_disk_wait(struct whole_window *whole, const struct kvm_window *vcpus)
{
	whole->disk_wait_ns = UNKNOWN;
	if (!isnan(whole->io_pressure_share)) {
		uint64_t ns = (uint64_t)(whole->io_pressure_share * (double)vcpus->wall_ns);

		/* Reading swap is I/O too. */
		whole->disk_wait_ns =
			MIN(less(ns, vcpus->times[SUM_MEMORY]), vcpus->times[SUM_HALTED]);
	}
	whole->disk_wait_share = ratio(whole->disk_wait_ns, vcpus->wall_ns);
}

/* Fills the next VM of @lists, and its vCPUs. */
static void fill_vm(struct kvm_report *report, struct kvm_lists *lists,
		    const struct kvm_model *model, const struct kvm_choice *choice)
{
	const struct candidate *chosen = &report->candidates[lists->vm_count];
	struct vm_figures *vm = &lists->vms[lists->vm_count++];
	const struct kvm_sums *sums = &report->vm_sums;
	uint64_t now_ns = choice->request->now_ns;

	name_vm(vm, chosen);
	kvm_sums_clear(&report->vm_sums);
	for (size_t i = 0; i < chosen->count; i++) {
		fill_vcpu(report, &lists->vcpus[lists->vcpu_count++], chosen->vcpus[i], model,
			  choice->request);
		kvm_sums_add(&report->vm_sums, &report->sums);
		for (size_t j = 0; j < ACCOUNT_DEVICES; j++)
			if (chosen->vcpus[i]->devices[j].lead)
				add_device(vm, &chosen->vcpus[i]->devices[j]);
	}
	kvm_figures_fill(vm->windows, sums, model->sight, now_ns);
	vm->age_ns = less(now_ns, sums->lifetime.from_ns);
	vm->exits = fill_exits(report, sums, model, now_ns);
	if (vm->windows[WINDOW_TOTAL].times[SUM_WAIT] != UNKNOWN)
		vm->waited_behind.count = sums->culprits.count;
	memcpy(vm->culprit_items, sums->culprits.rows,
	       vm->waited_behind.count * sizeof(*vm->culprit_items));
	if (whole_read(choice->whole, vm->pid, now_ns, vm->whole_windows))
		vm->whole = vm->whole_windows;
	for (size_t i = 0; vm->whole && i < WINDOW_COUNT; i++)
		infer_disk_wait(&vm->whole_windows[i], &vm->windows[i]);
}

static bool make_room(struct buffer *buffer, size_t bytes)
{
	buffer_reset(buffer);
	return buffer->capacity > bytes || buffer_grow(buffer, bytes);
}

static bool make_lists(struct kvm_report *report, struct kvm_lists *lists, size_t spare)
{
	size_t vcpus = spare, exits = 0;

	for (size_t i = 0; i < report->candidate_count; i++)
		for (size_t j = 0; j < report->candidates[i].count; j++, vcpus++)
			exits += 2 * report->candidates[i].vcpus[j]->exit_count;
	if (!make_room(&report->vms, (report->candidate_count + spare) * sizeof(*lists->vms)) ||
	    !make_room(&report->threads, spare * sizeof(struct thread)) ||
	    !make_room(&report->exits, exits * sizeof(struct exit_figures)) ||
	    !make_room(&report->vcpus, vcpus * sizeof(*lists->vcpus)))
		return false;
	lists->vms = (struct vm_figures *)report->vms.data;
	lists->vcpus = (struct vcpu_figures *)report->vcpus.data;
	lists->spare_threads = (struct thread *)report->threads.data;
	report->next_exit = (struct exit_figures *)report->exits.data;
	return true;
}

struct kvm_lists kvm_report_fill(struct kvm_report *report, const struct kvm_model *model,
				 const struct kvm_choice *choice)
{
	struct kvm_lists lists = { &report->machine };

	choose(report, model, choice);
	lists.unlisted_vcpus = model->vcpu_count - count_chosen_vcpus(report);
	if (choice->request->page)
		keep_page(report, choice->request->page);
	if (!make_lists(report, &lists, choice->spare)) {
		lists.unlisted_vcpus = model->vcpu_count;
		report->candidate_count = 0;
		if (choice->request->page)
			choice->request->page->after = 0;
	}
	while (lists.vm_count < report->candidate_count)
		fill_vm(report, &lists, model, choice);
	fill_machine(report, model, choice->request->now_ns);
	lists.forgotten_vcpus = model->forgotten_vcpus;
	return lists;
}

void kvm_vm_of_thread(struct vm_figures *vm, const struct thread *thread)
{
	*vm = (struct vm_figures){ 0 };
	field_clear(&vm_figures_fields, vm);
	vm->name = thread->vm;
	vm->vmm = thread->vmm;
	vm->pid = thread->pid;
	vm->process = thread->process;
	vm->cgroup = thread->cgroup;
	vm->uuid = thread->uuid;
	vm->vcpus = 0;
	pod_from_cgroup(vm->pod, vm->cgroup);
}
