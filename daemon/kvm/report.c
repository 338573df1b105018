#include "kvm/report.h"

#include <string.h>

#include "core/buffer.h"
#include "core/memory.h"

/* A snapshot must stay small while VMs come and go. */
#define LISTED_ENDED_VCPUS 16
#define LISTED_ENDED_NS (300 * NS_PER_S)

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
	size_t chosen_count;
	const struct kvm_vcpu *chosen[KVM_VCPU_LIMIT + KVM_ENDED_LIMIT + 1];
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

/* A VM is listed whole or not at all. Returns the most exit rows that they can need. */
static size_t choose(struct kvm_report *report, const struct kvm_model *model, uint64_t from_ns)
{
	const struct kvm_vcpu **chosen = report->chosen;
	size_t exits = 0;

	memcpy(chosen, model->vcpus, model->vcpu_count * sizeof(void *));
	qsort(chosen, model->vcpu_count, sizeof(void *), by_vm);
	report->chosen_count = 0;
	for (size_t first = 0, end; first < model->vcpu_count; first = end) {
		bool listed = false;

		end = first + vm_length(chosen + first, model->vcpu_count - first);
		for (size_t i = first; i < end; i++)
			listed |= chosen[i]->ended_ns >= from_ns;
		for (size_t i = first; i < end && listed; i++) {
			exits += 2 * chosen[i]->exit_count;
			chosen[report->chosen_count++] = chosen[i];
		}
	}
	return exits;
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
		      const struct kvm_vcpu *vcpu, const struct kvm_model *model, uint64_t now_ns)
{
	*out = (struct vcpu_figures){ .tid = vcpu->tid,
				      .pid = vcpu->pid ?: UNKNOWN,
				      .number = vcpu->number,
				      .vm = vcpu->vm.name,
				      .thread = vcpu->thread,
				      .process = vcpu->vm.process,
				      .cgroup = vcpu->vm.cgroup,
				      .ended = vcpu->ended_ns != NEVER };
	kvm_sums_of_vcpu(&report->sums, vcpu, now_ns);
	kvm_figures_fill(out->windows, &report->sums, model->sight, now_ns);
	out->exits = fill_exits(report, &report->sums, model, now_ns);
}

/* Fills the next VM of @lists, and its vCPUs. */
static void fill_vm(struct kvm_report *report, struct kvm_lists *lists,
		    const struct kvm_model *model, uint64_t now_ns)
{
	const struct kvm_vcpu *const *vcpus = report->chosen + lists->vcpu_count;
	struct vm_figures *vm = &lists->vms[lists->vm_count++];

	*vm = (struct vm_figures){ .name = vcpus[0]->vm.name,
				   .vmm = vcpus[0]->vm.vmm,
				   .pid = vcpus[0]->pid ?: UNKNOWN,
				   .process = vcpus[0]->vm.process,
				   .cgroup = vcpus[0]->vm.cgroup,
				   .vcpus = vm_length(vcpus,
						      report->chosen_count - lists->vcpu_count),
				   .ended = true };
	kvm_sums_clear(&report->vm_sums);
	for (size_t i = 0; i < vm->vcpus; i++) {
		fill_vcpu(report, &lists->vcpus[lists->vcpu_count++], vcpus[i], model, now_ns);
		kvm_sums_add(&report->vm_sums, &report->sums);
		vm->ended &= vcpus[i]->ended_ns != NEVER;
	}
	kvm_figures_fill(vm->windows, &report->vm_sums, model->sight, now_ns);
	vm->exits = fill_exits(report, &report->vm_sums, model, now_ns);
}

static bool make_room(struct buffer *buffer, size_t bytes)
{
	buffer_reset(buffer);
	return buffer->capacity > bytes || buffer_grow(buffer, bytes);
}

struct kvm_lists kvm_report_fill(struct kvm_report *report, const struct kvm_model *model,
				 uint64_t now_ns, bool all, size_t spare_vcpus)
{
	size_t exits = choose(report, model, all ? 0 : listed_from_ns(model, now_ns));
	struct kvm_lists lists = { &report->machine };

	if (make_room(&report->vms, (report->chosen_count + spare_vcpus) * sizeof(*lists.vms)) &&
	    make_room(&report->threads, spare_vcpus * sizeof(struct thread)) &&
	    make_room(&report->exits, exits * sizeof(struct exit_figures)) &&
	    make_room(&report->vcpus,
		      (report->chosen_count + spare_vcpus) * sizeof(*lists.vcpus))) {
		lists.vms = (struct vm_figures *)report->vms.data;
		lists.vcpus = (struct vcpu_figures *)report->vcpus.data;
		lists.spare_threads = (struct thread *)report->threads.data;
		report->next_exit = (struct exit_figures *)report->exits.data;
	} else {
		report->chosen_count = 0;
	}
	while (lists.vcpu_count < report->chosen_count)
		fill_vm(report, &lists, model, now_ns);
	fill_machine(report, model, now_ns);
	lists.unlisted_vcpus = model->vcpu_count - report->chosen_count;
	lists.forgotten_vcpus = model->forgotten_vcpus;
	return lists;
}
