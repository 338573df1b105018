#include "kvm/traced.h"

#include <string.h>

/* Where the host's view has nothing, the trace's exits and guest time stand for it. */
static void add_trace(const struct stay_source *stays, struct kvm_window windows[WINDOW_COUNT],
		      const struct vcpu_figures *vcpus, size_t count)
{
	struct hyp_part parts[WINDOW_COUNT] = { 0 };
	struct histogram lengths;
	bool found = false;

	for (size_t i = 0; i < count; i++) {
		if (!found && stays->add_vcpu(stays->self, vcpus[i].tid, NULL, NULL))
			memset(&lengths, 0, sizeof(lengths));
		found |= stays->add_vcpu(stays->self, vcpus[i].tid, parts, &lengths);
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

static void add_traced_vcpu(struct kvm_lists *lists, const struct thread *thread)
{
	struct vcpu_figures *vcpu = &lists->vcpus[lists->vcpu_count++];

	thread = memcpy(lists->spare_threads++, thread, sizeof(*thread));
	field_clear(&vcpu_figures_fields, vcpu);
	vcpu->who = thread;
	vcpu->tid = thread->tid;
	vcpu->pid = thread->pid ?: UNKNOWN;
	vcpu->vm = thread->vm;
	vcpu->process = thread->process;
	vcpu->thread = thread->name;
	vcpu->cgroup = thread->cgroup;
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
			kvm_vm_of_thread(vm, vcpu->who);
		}
		vm->vcpus++;
	}
}

size_t traced_count_unknown(const struct stay_source *stays, const struct kvm_model *model)
{
	size_t count = 0;

	for (uint32_t tid = 0; (tid = stays->next_vcpu(stays->self, tid));)
		count += !kvm_model_find(model, tid);
	return count;
}

static void list_traced_only(struct kvm_lists *lists, const struct environment *environment,
			     const struct kvm_model *model, size_t limit)
{
	const struct stay_source *stays = &environment->stays;
	size_t left = traced_count_unknown(stays, model);
	size_t first = lists->vcpu_count;

	lists->unlisted_vcpus += left - MIN(left, limit);
	for (uint32_t tid = 0; left && limit && (tid = stays->next_vcpu(stays->self, tid));)
		if (!kvm_model_find(model, tid) && left-- <= limit)
			add_traced_vcpu(lists, threads_peek(environment->threads, tid));
	add_traced_vms(lists, first);
}

void traced_add(struct kvm_lists *lists, const struct environment *environment,
		const struct kvm_model *model, size_t limit)
{
	const struct stay_source *stays = &environment->stays;
	const struct vcpu_figures *vcpus = lists->vcpus;

	lists->forgotten_vcpus = MAX(lists->forgotten_vcpus, stays->evicted_vcpus(stays->self));
	if (!vcpus)
		return;
	list_traced_only(lists, environment, model, limit);
	for (struct vcpu_figures *vcpu = lists->vcpus; vcpu < vcpus + lists->vcpu_count; vcpu++)
		add_trace(stays, vcpu->windows, vcpu, 1);
	for (struct vm_figures *vm = lists->vms; vm < lists->vms + lists->vm_count; vm++) {
		add_trace(stays, vm->windows, vcpus, vm->vcpus);
		vcpus += vm->vcpus;
	}
}
