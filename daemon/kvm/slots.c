#include "kvm/slots.h"

#include <string.h>

#include "common/text.h"
#include "core/memory.h"
#include "kernel/bpf_maps.h"
#include "kernel/proc.h"
#include "kvm_shared.h"

/* Stays look their VM's name up late, so it outlives the model's ended vCPUs for a while. */
#define NAMED_ENDED_VCPUS 256

struct ended_vcpu {
	uint32_t tid;
	uint32_t pid;
};

struct kvm_slots {
	const struct environment *environment;
	struct kvm_model *model;
	const struct kvm_reasons *reasons;
	void (*named)(void *owner, const struct kvm_vcpu *vcpu);
	void *owner;

	struct mapped_array control_map, mapped;
	struct kvm_control *control;
	struct notices *notices;
	uint64_t seen_untracked;
	uint64_t seen_lost;
	uint64_t ended_count;
	struct ended_vcpu ended[NAMED_ENDED_VCPUS];

	size_t code_count;
	struct {
		uint64_t code;
		unsigned int reason;
	} codes[2 * KVM_REASON_LIMIT];
	struct kvm_vcpu *vcpus[KVM_VCPU_LIMIT];
};

static unsigned int reason_of(void *source, uint64_t code)
{
	struct kvm_slots *slots = source;
	char name[KVM_REASON_BYTES];

	for (size_t i = 0; i < slots->code_count; i++)
		if (slots->codes[i].code == code)
			return slots->codes[i].reason;
	if (code == ACCOUNT_OTHER_CODE || slots->code_count == ARRAY_SIZE(slots->codes))
		return 0;

	kvm_reason_name(slots->reasons, name, sizeof(name), code);
	slots->codes[slots->code_count].code = code;
	return slots->codes[slots->code_count++].reason = kvm_model_reason(slots->model, name);
}

static void on_notice(void *owner, const void *record)
{
	struct kvm_slots *slots = owner;
	const struct kvm_notice *notice = record;
	const struct kvm_vcpu *vcpu = kvm_model_find(slots->model, notice->tid);

	if (notice->kind == NOTICE_LONG_EXIT && vcpu)
		kvm_model_exit(slots->model, vcpu, &notice->stall, notice->cpu, notice->ended_ns);
	else if (notice->kind == NOTICE_LONG_EXIT)
		slots->model->lost_spans++;
}

struct kvm_slots *kvm_slots_new(const struct environment *environment, struct kvm_model *model,
				const struct opener_bpf *bpf, const struct kvm_reasons *reasons,
				const struct kvm_limits *limits, uint32_t count,
				void (*named)(void *owner, const struct kvm_vcpu *vcpu),
				void *owner)
{
	struct kvm_slots *slots = memory_reserve(sizeof(*slots));

	slots->environment = environment;
	slots->model = model;
	slots->reasons = reasons;
	slots->named = named;
	slots->owner = owner;
	mapped_array_init(&slots->control_map, bpf, "control", sizeof(struct kvm_control));
	mapped_array_init(&slots->mapped, bpf, "slots", sizeof(struct kvm_slot));
	slots->control = mapped_array_at(&slots->control_map, 0);
	slots->notices = notices_new(environment, "kvm", bpf, "notices", on_notice, slots);
	if (!slots->control || !slots->notices) {
		kvm_slots_free(slots);
		return NULL;
	}

	model->reason_of = reason_of;
	model->source = slots;
	slots->seen_lost = sched_lost_spans(environment->sched);
	slots->control->long_exit_ns = limits->long_exit_ns;
	slots->control->long_wait_ns = limits->long_wait_ns;
	__atomic_store_n(&slots->control->slots.count, count, __ATOMIC_RELEASE);
	return slots;
}

void kvm_slots_free(struct kvm_slots *slots)
{
	if (!slots)
		return;
	for (size_t i = 0; i < slots->mapped.count; i++)
		if (slots->vcpus[i])
			kvm_model_end(slots->model, slots->vcpus[i]);
	notices_free(slots->notices);
	mapped_array_release(&slots->mapped);
	mapped_array_release(&slots->control_map);
	memory_release(slots, sizeof(*slots));
}

/* The kernel's names stand if the process has gone before we could look at it. */
static void name_vm(const struct kvm_slots *slots, const struct kvm_slot *slot)
{
	struct threads *threads = slots->environment->threads;
	char thread[sizeof(slot->thread)], process[sizeof(slot->process)];
	bool known = kvm_model_runs(slots->model, slot->pid);

	text_copy(thread, sizeof(thread), slot->thread, strnlen(slot->thread, sizeof(thread)));
	text_copy(process, sizeof(process), slot->process, strnlen(slot->process, sizeof(process)));
	/* Its pid may have been an earlier VM's. */
	if (!known && kvm_model_has(slots->model, slot->pid))
		threads_forget(threads, slot->pid);
	threads_note(threads, slot->pid, slot->pid, process);
	threads_note(threads, slot->tid, slot->pid, thread);
	if (!known)
		proc_name_vm(slots->environment, slot->tid);
}

static void adopt(struct kvm_slots *slots, size_t index)
{
	const struct kvm_slot *slot = mapped_array_at(&slots->mapped, index);

	if (!slot)
		return;
	name_vm(slots, slot);
	slots->vcpus[index] = kvm_model_begin(slots->model, slot->tid, slot->pid, slot->began_ns);
	if (slots->vcpus[index])
		slots->vcpus[index]->number = slot->number ? slot->number - 1 : UNKNOWN;
}

/* The number may be another VM's by now. */
static void forget_name(const struct kvm_slots *slots, uint32_t id)
{
	if (id && !kvm_model_find(slots->model, id) && !kvm_model_has(slots->model, id))
		proc_forget(slots->environment, id);
}

static void end_vcpu(struct kvm_slots *slots, struct kvm_vcpu *vcpu)
{
	struct ended_vcpu *oldest = &slots->ended[slots->ended_count++ % NAMED_ENDED_VCPUS];

	forget_name(slots, oldest->tid);
	forget_name(slots, oldest->pid);
	*oldest = (struct ended_vcpu){ vcpu->tid, vcpu->pid };
	kvm_model_end(slots->model, vcpu);
}

static void sample_slot(struct kvm_slots *slots, size_t index, uint64_t now_ns)
{
	struct kvm_slot *slot = mapped_array_at(&slots->mapped, index);
	struct watch *watch = sched_watch_at(slots->environment->sched, slot->watch);

	if (slot->number)
		slots->vcpus[index]->number = slot->number - 1;
	if (!watch)
		return;
	culprits_take(&slots->vcpus[index]->culprits, slots->environment, watch, now_ns);
	if (!kvm_model_sample(slots->model, slots->vcpus[index], &slot->account, watch, now_ns))
		return;
	end_vcpu(slots, TAKE_PTR(slots->vcpus[index]));
	watch->vcpu = 0;
	memset(slot, 0, sizeof(*slot));
	slot_free(&slots->control->slots, index);
}

static uint64_t take_count(uint64_t *seen, uint64_t count)
{
	uint64_t before = *seen;

	*seen = count;
	return count - before;
}

size_t kvm_slots_sample(struct kvm_slots *slots, uint64_t now_ns)
{
	volatile const struct kvm_control *control = slots->control;
	struct sched *sched = slots->environment->sched;

	for (size_t i = 0; i < control->slots.count; i++)
		if (!slots->vcpus[i] && slot_is_ready(&slots->control->slots, i))
			adopt(slots, i);
	kvm_model_name(slots->model, slots->environment->threads, slots->named, slots->owner);

	notices_drain(slots->notices);
	sched_drain(sched);
	for (size_t i = 0; i < slots->mapped.count; i++)
		if (slots->vcpus[i])
			sample_slot(slots, i, now_ns);

	kvm_model_miss_exits(slots->model,
			     take_count(&slots->seen_untracked, control->untracked_exits), now_ns);
	slots->model->lost_spans +=
		take_count(&slots->seen_lost, control->lost_notices + sched_lost_spans(sched));
	return control->slots.used;
}
