#include "hyp/guests.h"

#include <string.h>

/* Without detail, of those that only the trace knows. */
#define LISTED_TRACED_VCPUS 32

struct join {
	const struct hyp_reporter *reporter;
	const struct table *traced;
	struct kvm_lists lists;
};

/* Where the host's view has nothing, the trace's exits and guest time stand for it. */
static void add_trace(const struct join *join, struct kvm_window windows[WINDOW_COUNT],
		      const struct vcpu_figures *vcpus, size_t count)
{
	struct hyp_part parts[WINDOW_COUNT] = { 0 };
	struct histogram lengths;
	bool found = false;

	for (size_t i = 0; i < count; i++) {
		const struct hyp_vcpu_tally *vcpu =
			table_find(join->traced, &(uint32_t){ vcpus[i].tid });

		if (vcpu && !found)
			memset(&lengths, 0, sizeof(lengths));
		if (vcpu)
			hyp_report_add_vcpu(join->reporter, vcpu, parts, &lengths);
		found |= vcpu != NULL;
	}
	for (enum window window = 0; found && window < WINDOW_COUNT; window++) {
		struct kvm_window *out = &windows[window];

		out->traced = parts[window];
		if (out->wall_ns != UNKNOWN)
			continue;
		out->guest_exits = out->traced.sums.guest_exits;
		out->times[SUM_GUEST] = out->traced.sums.guest_ns;
		out->guest_share = out->traced.guest_share;
	}
}

static void add_traced_vcpu(struct kvm_lists *lists, const struct hyp_identity *identity)
{
	struct vcpu_figures *vcpu = &lists->vcpus[lists->vcpu_count++];

	field_clear(&vcpu_figures_fields, vcpu);
	vcpu->tid = identity->tid;
	vcpu->pid = identity->pid ?: UNKNOWN;
	vcpu->vm = vcpu->process = identity->process;
	vcpu->thread = identity->thread;
	vcpu->cgroup = identity->cgroup;
}

/* Those of no known process come last. */
static int by_process(const void *left, const void *right)
{
	const struct vcpu_figures *one = left, *other = right;

	if (one->pid != other->pid)
		return one->pid < other->pid ? -1 : 1;
	return (one->tid > other->tid) - (one->tid < other->tid);
}

static void add_traced_vms(struct kvm_lists *lists, size_t first)
{
	struct vm_figures *vm = NULL;

	qsort(lists->vcpus + first, lists->vcpu_count - first, sizeof(*lists->vcpus), by_process);
	for (size_t i = first; i < lists->vcpu_count && lists->vcpus[i].pid != UNKNOWN; i++) {
		const struct vcpu_figures *vcpu = &lists->vcpus[i];

		if (!vm || vm->pid != vcpu->pid) {
			vm = &lists->vms[lists->vm_count++];
			field_clear(&vm_figures_fields, vm);
			vm->name = vm->process = vcpu->process;
			vm->pid = vcpu->pid;
			vm->cgroup = vcpu->cgroup;
			vm->vcpus = 0;
		}
		vm->vcpus++;
	}
}

/* The @limit that ran last. */
static void list_traced_only(struct join *join, const struct kvm *kvm, size_t limit)
{
	size_t first = join->lists.vcpu_count;
	const struct hyp_vcpu_tally *vcpu;
	size_t left = 0;

	TABLE_FOR_EACH(join->traced, vcpu)
		left += !kvm_knows(kvm, vcpu->identity.tid);
	join->lists.unlisted_vcpus += left - MIN(left, limit);
	TABLE_FOR_EACH(join->traced, vcpu)
		if (left && limit && !kvm_knows(kvm, vcpu->identity.tid) && left-- <= limit)
			add_traced_vcpu(&join->lists, &vcpu->identity);
	add_traced_vms(&join->lists, first);
}

static void add_traces(const struct join *join)
{
	const struct kvm_lists *lists = &join->lists;
	const struct vcpu_figures *vcpus = lists->vcpus;

	for (struct vcpu_figures *vcpu = lists->vcpus; vcpu < vcpus + lists->vcpu_count; vcpu++)
		add_trace(join, vcpu->windows, vcpu, 1);
	for (struct vm_figures *vm = lists->vms; vm < lists->vms + lists->vm_count; vm++) {
		add_trace(join, vm->windows, vcpus, vm->vcpus);
		vcpus += vm->vcpus;
	}
}

void hyp_report_guests(struct hyp_report *report, const struct hyp_reporter *reporter,
		       const struct hyp_model *model, struct kvm *kvm,
		       const struct report_request *request)
{
	const struct table *traced = model->tally.vcpus;
	/* Live, the host's view misses only those that it has forgotten. */
	size_t few = model->live && status_is_collecting(kvm_status(kvm)) ? 0 : LISTED_TRACED_VCPUS;
	size_t limit = MIN(table_count(traced), request->detail ? SIZE_MAX : few);
	struct join join = { reporter, traced, kvm_report(kvm, request, limit) };

	if (join.lists.vcpus) {
		list_traced_only(&join, kvm, limit);
		add_traces(&join);
	}
	report->kvm = join.lists.machine;
	report->vms = (struct field_list){ join.lists.vms, join.lists.vm_count };
	report->vcpus = (struct field_list){ join.lists.vcpus, join.lists.vcpu_count };
	report->vcpus_unlisted = join.lists.unlisted_vcpus;
	report->vcpus_evicted = MAX(table_evictions(traced), join.lists.forgotten_vcpus);
}
