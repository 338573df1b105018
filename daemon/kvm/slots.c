#include "kvm/slots.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <event2/event.h>
#include <string.h>
#include <sys/mman.h>

#include "common/text.h"
#include "core/memory.h"
#include "kvm/reasons.h"
#include "kvm_shared.h"

/* Mapped pages count as ours, so slots are mapped as they come into use. */
#define MAP_STEP 4
/* More than the ring holds: a writer cannot keep us in one drain. */
#define NOTICES_PER_TICK 4096

struct kvm_slots {
	const struct environment *environment;
	struct kvm_model *model;
	const struct opener_bpf *bpf;
	void (*named)(void *owner, const struct kvm_vcpu *vcpu);
	void *owner;

	struct kvm_control *control;
	struct kvm_slot *mapped;
	size_t mapped_count;
	struct ring_buffer *notices;
	struct event *noticed;
	unsigned int notices_left;
	uint64_t seen_untracked;
	uint64_t seen_lost;

	size_t code_count;
	struct {
		uint64_t code;
		unsigned int reason;
	} codes[2 * KVM_REASON_LIMIT];
	struct kvm_vcpu *vcpus[KVM_SLOT_LIMIT];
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

	kvm_reason_name(name, sizeof(name), slots->environment->tracefs, code);
	slots->codes[slots->code_count].code = code;
	return slots->codes[slots->code_count++].reason = kvm_model_reason(slots->model, name);
}

static int on_notice(void *owner, void *data, size_t size)
{
	struct kvm_slots *slots = owner;
	const struct kvm_notice *notice = data;
	const struct kvm_vcpu *vcpu = kvm_model_find(slots->model, notice->tid);

	if (notice->kind != NOTICE_CAME_OR_WENT && vcpu)
		kvm_model_stall(slots->model, vcpu, notice->kind == NOTICE_LONG_WAIT,
				&notice->stall, notice->cpu, notice->ended_ns);
	else if (notice->kind != NOTICE_CAME_OR_WENT)
		slots->model->lost_spans++;
	return --slots->notices_left ? 0 : -EAGAIN;
}

/* The ring is readable whenever it holds anything, so only its edges count. */
static void on_noticed(evutil_socket_t fd, short what, void *argument)
{
	const struct environment *environment = ((struct kvm_slots *)argument)->environment;

	environment->wake(environment->owner, 0);
}

static void unmap_slots(struct kvm_slots *slots)
{
	if (slots->mapped)
		munmap(TAKE_PTR(slots->mapped), slots->mapped_count * sizeof(struct kvm_slot));
	slots->mapped_count = 0;
}

static bool map_slot(struct kvm_slots *slots, size_t index)
{
	size_t count = MIN(roundup(index + 1, MAP_STEP), slots->control->slot_count);
	struct kvm_slot *mapped;

	if (index < slots->mapped_count)
		return true;
	mapped = opener_bpf_mmap(slots->bpf, "slots", sizeof(*mapped), count);
	if (!mapped)
		return false;
	unmap_slots(slots);
	slots->mapped = mapped;
	slots->mapped_count = count;
	return true;
}

struct kvm_slots *kvm_slots_new(const struct environment *environment, struct kvm_model *model,
				const struct opener_bpf *bpf, const struct kvm_limits *limits,
				uint32_t count,
				void (*named)(void *owner, const struct kvm_vcpu *vcpu),
				void *owner)
{
	struct kvm_slots *slots = memory_reserve(sizeof(*slots));
	int ring = opener_bpf_map(bpf, "notices");

	slots->environment = environment;
	slots->model = model;
	slots->bpf = bpf;
	slots->named = named;
	slots->owner = owner;
	slots->control = opener_bpf_mmap(bpf, "control", sizeof(*slots->control), 1);
	slots->notices = ring_buffer__new(ring, on_notice, slots, NULL);
	slots->noticed =
		event_new(environment->loop, ring, EV_READ | EV_PERSIST | EV_ET, on_noticed, slots);
	if (!slots->control || !slots->notices || !slots->noticed ||
	    event_add(slots->noticed, NULL) < 0) {
		kvm_slots_free(slots);
		return NULL;
	}

	model->reason_of = reason_of;
	model->source = slots;
	slots->control->long_exit_ns = limits->long_exit_ns;
	slots->control->long_wait_ns = limits->long_wait_ns;
	__atomic_store_n(&slots->control->slot_count, count, __ATOMIC_RELEASE);
	return slots;
}

void kvm_slots_free(struct kvm_slots *slots)
{
	if (!slots)
		return;
	for (size_t i = 0; i < slots->mapped_count; i++)
		if (slots->vcpus[i])
			kvm_model_end(slots->model, slots->vcpus[i]);
	if (slots->noticed)
		event_free(slots->noticed);
	ring_buffer__free(slots->notices);
	unmap_slots(slots);
	if (slots->control)
		munmap(slots->control, sizeof(*slots->control));
	memory_release(slots, sizeof(*slots));
}

/* A VM's process is read once: /proc may have to wait for it. */
static struct vm_name name_of(const struct kvm_slots *slots, const struct kvm_slot *slot,
			      const char *thread)
{
	char process[sizeof(slot->process)];

	for (size_t i = 0; i < slots->mapped_count; i++)
		if (slots->vcpus[i] && slots->vcpus[i]->pid == slot->pid)
			return slots->vcpus[i]->vm;
	text_copy(process, sizeof(process), slot->process, strnlen(slot->process, sizeof(process)));
	return vm_name_read(slot->pid, process, thread);
}

static void adopt(struct kvm_slots *slots, size_t index)
{
	const struct kvm_slot *slot = &slots->mapped[index];
	struct kvm_vcpu *vcpu = kvm_model_begin(slots->model, slot->tid, slot->pid, slot->began_ns);

	if (!vcpu)
		return;
	text_copy(vcpu->thread, sizeof(vcpu->thread), slot->thread,
		  strnlen(slot->thread, sizeof(slot->thread)));
	vcpu->vm = name_of(slots, slot, vcpu->thread);
	vcpu->number = slot->number ? slot->number - 1 : UNKNOWN;
	slots->vcpus[index] = vcpu;
	slots->named(slots->owner, vcpu);
}

static void release(struct kvm_slots *slots, size_t index)
{
	kvm_model_end(slots->model, TAKE_PTR(slots->vcpus[index]));
	memset(&slots->mapped[index], 0, sizeof(struct kvm_slot));
	__atomic_store_n(&slots->control->states[index], SLOT_FREE, __ATOMIC_RELEASE);
	__atomic_fetch_sub(&slots->control->slots_used, 1, __ATOMIC_RELEASE);
}

static void sample_slot(struct kvm_slots *slots, size_t index, uint64_t now_ns)
{
	struct kvm_slot *slot = &slots->mapped[index];
	bool gone = __atomic_load_n(&slot->account.clock.place, __ATOMIC_ACQUIRE) == PLACE_GONE &&
		    !(__atomic_load_n(&slot->account.clock.place_sequence, __ATOMIC_ACQUIRE) & 1);

	if (slot->number)
		slots->vcpus[index]->number = slot->number - 1;
	kvm_model_sample(slots->model, slots->vcpus[index], &slot->account, now_ns);
	if (gone)
		release(slots, index);
}

static uint64_t take_count(uint64_t *seen, const uint64_t *counter)
{
	uint64_t before = *seen;

	*seen = __atomic_load_n(counter, __ATOMIC_RELAXED);
	return *seen - before;
}

size_t kvm_slots_sample(struct kvm_slots *slots, uint64_t now_ns)
{
	struct kvm_control *control = slots->control;

	for (size_t i = 0; i < control->slot_count; i++)
		if (!slots->vcpus[i] &&
		    __atomic_load_n(&control->states[i], __ATOMIC_ACQUIRE) == SLOT_READY &&
		    map_slot(slots, i))
			adopt(slots, i);

	slots->notices_left = NOTICES_PER_TICK;
	ring_buffer__consume(slots->notices);
	for (size_t i = 0; i < slots->mapped_count; i++)
		if (slots->vcpus[i])
			sample_slot(slots, i, now_ns);

	slots->model->untracked_exits +=
		take_count(&slots->seen_untracked, &control->untracked_exits);
	slots->model->lost_spans += take_count(&slots->seen_lost, &control->lost_notices);
	return __atomic_load_n(&control->slots_used, __ATOMIC_ACQUIRE);
}
