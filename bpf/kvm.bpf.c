/*
 * Sums each vCPU's time in the kernel. The daemon maps the sums and makes no
 * map system call, during which the kernel would skip our kprobe. Raw
 * tracepoints need no types, so most hooks read nothing but their arguments.
 */
#include "kernel.h"
#include "kvm_shared.h"

#define TASK_DEAD 0x80

struct task_struct {
	struct task_struct *group_leader;
	char comm[16];
} RELOCATED;

struct kvm_vcpu {
	int vcpu_id;
} RELOCATED;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct kvm_control);
} control SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct kvm_slot);
} slots SEC(".maps");

/* By the address of its task_struct, which the scheduler's hooks are given. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, uint64_t);
	__type(value, uint32_t);
} slot_of_task SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 64 << 10);
} notices SEC(".maps");

ACCOUNT_INLINE struct kvm_control *get_control(void)
{
	uint32_t zero = 0;

	return bpf_map_lookup_elem(&control, &zero);
}

ACCOUNT_INLINE struct kvm_slot *find_slot(uint64_t task)
{
	uint32_t *index = bpf_map_lookup_elem(&slot_of_task, &task);

	return index ? bpf_map_lookup_elem(&slots, index) : NULL;
}

/* The daemon comes for long exits and waits once a second, so they do not wake it. */
ACCOUNT_INLINE void notify(struct kvm_control *shared, const struct kvm_slot *slot,
			   enum notice_kind kind, const struct stall *stall, uint64_t now_ns)
{
	uint32_t cpu = kind == NOTICE_LONG_EXIT ? slot->exit_cpu : bpf_get_smp_processor_id();
	struct kvm_notice notice = { *stall, now_ns, slot->tid, cpu, kind };
	bool urgent = kind == NOTICE_CAME_OR_WENT;

	if (bpf_ringbuf_output(&notices, &notice, sizeof(notice),
			       urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) &&
	    !urgent)
		__sync_fetch_and_add(&shared->lost_notices, 1);
}

struct search {
	struct kvm_control *shared;
	uint32_t found;
};

static long try_slot(uint32_t index, struct search *search)
{
	uint64_t *state = &search->shared->states[account_index(index, KVM_SLOT_LIMIT)];

	if (*state != SLOT_FREE || __sync_val_compare_and_swap(state, SLOT_FREE, SLOT_TAKEN))
		return 0;
	search->found = index;
	return 1;
}

ACCOUNT_INLINE struct kvm_slot *take_slot(struct kvm_control *shared, uint64_t task)
{
	struct search search = { shared, KVM_SLOT_LIMIT };
	uint64_t ids = bpf_get_current_pid_tgid();
	const struct stall none = { 0 };
	struct kvm_slot *slot;
	uint64_t *state;
	uint32_t index;

	if (shared->slots_used >= shared->slot_count)
		return NULL;
	bpf_loop(shared->slot_count, try_slot, &search, 0);
	index = *(volatile uint32_t *)&search.found;
	state = &shared->states[account_index(index, KVM_SLOT_LIMIT)];
	slot = bpf_map_lookup_elem(&slots, &index);
	if (!slot)
		return NULL;
	if (bpf_map_update_elem(&slot_of_task, &task, &index, BPF_NOEXIST)) {
		*state = SLOT_FREE;
		return NULL;
	}

	slot->began_ns = bpf_ktime_get_boot_ns();
	slot->tid = ids;
	slot->pid = ids >> 32;
	bpf_get_current_comm(slot->thread, sizeof(slot->thread));
	BPF_CORE_READ_STR_INTO(&slot->process, (struct task_struct *)task, group_leader, comm);
	__sync_fetch_and_add(&shared->slots_used, 1);
	__sync_lock_test_and_set(state, SLOT_READY);
	notify(shared, slot, NOTICE_CAME_OR_WENT, &none, slot->began_ns);
	return slot;
}

/* The calling vCPU's slot, and the present moment. */
ACCOUNT_INLINE struct kvm_slot *begin(struct kvm_control *shared, struct moment *now)
{
	uint64_t task = bpf_get_current_task();
	struct kvm_slot *slot = find_slot(task) ?: take_slot(shared, task);
	volatile const struct vcpu_clock *clock;

	if (!slot)
		return NULL;
	clock = &slot->account.clock;

	/* If we are preempted in between, the time off the CPU must not be newer than the time. */
	now->waited_ns = clock->off.waited_ns;
	now->slept_ns = clock->off.slept_ns;
	now->ns = bpf_ktime_get_boot_ns();
	if (now->waited_ns != clock->off.waited_ns) {
		now->waited_ns = clock->off.waited_ns;
		now->ns = bpf_ktime_get_boot_ns();
	}
	return slot;
}

SEC("raw_tp/kvm_entry")
int guest_entry(void *context)
{
	struct kvm_control *shared = get_control();
	struct stall stall = { 0 };
	struct kvm_slot *slot;
	struct moment now;

	if (!shared || !(slot = begin(shared, &now)))
		return 0;
	/* The hook on KVM_RUN, which gave the number, has missed one. */
	slot->account.clock.sums[SUM_UNPAIRED] +=
		slot->number && slot->account.clock.phase == PHASE_VMM;
	account_entry(&slot->account, &now, &stall);
	if (stall.length_ns >= shared->long_exit_ns)
		notify(shared, slot, NOTICE_LONG_EXIT, &stall, now.ns);
	return 0;
}

ACCOUNT_INLINE int on_exit(uint64_t family, uint32_t number, bool halts)
{
	struct kvm_control *shared = get_control();
	struct kvm_slot *slot;
	struct moment now;

	if (!shared)
		return 0;
	slot = begin(shared, &now);
	if (!slot) {
		if (shared->slot_count)
			__sync_fetch_and_add(&shared->untracked_exits, 1);
		return 0;
	}
	slot->exit_cpu = bpf_get_smp_processor_id();
	account_exit(&slot->account, &now, family << CODE_FAMILY_SHIFT | number, halts);
	return 0;
}

#ifdef __TARGET_ARCH_arm64

#define ARM_EXCEPTION_TRAP 2
#define ARM_EXIT_WITH_SERROR (1U << 31)
#define ESR_ELx_EC_WFx 1

/* The class is stale unless the exit is a trap. */
SEC("raw_tp/kvm_exit")
int BPF_PROG(guest_exit, uint32_t result, uint32_t class)
{
	uint32_t kind = result & ~ARM_EXIT_WITH_SERROR;
	bool trap = kind == ARM_EXCEPTION_TRAP;

	return on_exit(trap ? FAMILY_ARM_TRAP : FAMILY_ARM_OTHER, trap ? class : kind,
		       trap && class == ESR_ELx_EC_WFx);
}

#else

#define VMX_EXIT_HLT 12
#define SVM_EXIT_HLT 0x78
#define SVM_EXIT_IDLE_HLT 0xa6

/* Of the exit code, which is 64 bits wide in newer kernels, the low half is enough. */
struct vmcb_control_area {
	uint32_t exit_code;
} RELOCATED;

struct vmcb {
	struct vmcb_control_area control;
} RELOCATED;

struct vcpu_svm {
	struct vmcb *vmcb;
} RELOCATED;

union vmx_exit_reason {
	uint32_t full;
} RELOCATED;

struct vcpu_vt {
	union vmx_exit_reason exit_reason;
} RELOCATED;

struct vcpu_vmx {
	struct vcpu_vt vt;
} RELOCATED;

struct vcpu_vmx___before_tdx {
	union vmx_exit_reason exit_reason;
} RELOCATED;

/* The raw arguments hold no reason. Both vendors' structs begin with the kvm_vcpu. */
ACCOUNT_INLINE uint32_t read_reason(void *vcpu, uint32_t family)
{
	struct vcpu_vmx___before_tdx *older = vcpu;
	struct vcpu_svm *svm = vcpu;
	struct vcpu_vmx *vmx = vcpu;

	if (family == FAMILY_SVM && bpf_core_field_exists(svm->vmcb))
		return BPF_CORE_READ(svm, vmcb, control.exit_code);
	if (family == FAMILY_VMX && bpf_core_field_exists(vmx->vt))
		return BPF_CORE_READ(vmx, vt.exit_reason.full) & 0xffff;
	if (family == FAMILY_VMX && bpf_core_field_exists(older->exit_reason))
		return BPF_CORE_READ(older, exit_reason.full) & 0xffff;
	return 0xffff;
}

SEC("raw_tp/kvm_exit")
int BPF_PROG(guest_exit, void *vcpu, uint32_t family)
{
	uint32_t reason = read_reason(vcpu, family);

	return on_exit(family, reason,
		       family == FAMILY_VMX ?
			       reason == VMX_EXIT_HLT :
			       reason == SVM_EXIT_HLT || reason == SVM_EXIT_IDLE_HLT);
}

#endif

ACCOUNT_INLINE int on_run(struct kvm_vcpu *vcpu)
{
	struct kvm_control *shared = get_control();
	struct kvm_slot *slot;
	struct moment now;

	if (!shared || !(slot = begin(shared, &now)))
		return 0;
	if (!slot->number)
		slot->number = BPF_CORE_READ(vcpu, vcpu_id) + 1;
	account_run(&slot->account, &now);
	return 0;
}

SEC("fentry/kvm_arch_vcpu_ioctl_run")
int BPF_PROG(vmm_run__1, struct kvm_vcpu *vcpu)
{
	return on_run(vcpu);
}

SEC("kprobe/kvm_arch_vcpu_ioctl_run")
int BPF_KPROBE(vmm_run__2, struct kvm_vcpu *vcpu)
{
	return on_run(vcpu);
}

SEC("raw_tp/kvm_userspace_exit")
int vmm_return(void *context)
{
	struct kvm_control *shared = get_control();
	struct kvm_slot *slot;
	struct moment now;

	if (shared && (slot = begin(shared, &now)))
		account_return(&slot->account, &now);
	return 0;
}

SEC("raw_tp/kvm_vcpu_wakeup")
int BPF_PROG(halt_end, uint64_t halt_ns, bool slept)
{
	struct kvm_control *shared = get_control();
	struct kvm_slot *slot;
	struct moment now;

	if (shared && (slot = begin(shared, &now)))
		account_halt(&slot->account, &now, halt_ns, slept);
	return 0;
}

ACCOUNT_INLINE void switch_out(struct kvm_control *shared, uint64_t task, enum vcpu_place place)
{
	struct kvm_slot *slot = find_slot(task);
	struct stall stall = { 0 };
	uint64_t now_ns;

	if (!slot)
		return;
	now_ns = bpf_ktime_get_boot_ns();
	account_move(&slot->account, now_ns, place, &stall);
	if (place != PLACE_GONE)
		return;
	bpf_map_delete_elem(&slot_of_task, &task);
	notify(shared, slot, NOTICE_CAME_OR_WENT, &stall, now_ns);
}

ACCOUNT_INLINE void switch_in(struct kvm_control *shared, uint64_t task)
{
	struct kvm_slot *slot = find_slot(task);
	struct stall stall = { 0 };
	uint64_t now_ns;

	if (!slot)
		return;
	now_ns = bpf_ktime_get_boot_ns();
	account_move(&slot->account, now_ns, PLACE_CPU, &stall);
	if (stall.length_ns >= shared->long_wait_ns)
		notify(shared, slot, NOTICE_LONG_WAIT, &stall, now_ns);
}

SEC("raw_tp/sched_switch")
int BPF_PROG(task_switch, bool preempted, uint64_t previous, uint64_t next, uint32_t state)
{
	struct kvm_control *shared = get_control();

	if (!shared || !shared->slots_used)
		return 0;
	switch_out(shared, previous,
		   preempted || !state ? PLACE_RUN_QUEUE :
		   state & TASK_DEAD   ? PLACE_GONE :
					 PLACE_ASLEEP);
	switch_in(shared, next);
	return 0;
}

SEC("raw_tp/sched_wakeup")
int BPF_PROG(task_wakeup, uint64_t task)
{
	struct kvm_control *shared = get_control();
	struct kvm_slot *slot;
	struct stall stall;

	if (!shared || !shared->slots_used)
		return 0;
	slot = find_slot(task);
	if (slot && slot->account.clock.place == PLACE_ASLEEP)
		account_move(&slot->account, bpf_ktime_get_boot_ns(), PLACE_RUN_QUEUE, &stall);
	return 0;
}
