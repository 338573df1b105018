/*
 * Sums each vCPU's time in the kernel. The daemon maps the sums and makes no
 * map system call, during which the kernel would skip our kprobe. Raw
 * tracepoints need no types, so most hooks read nothing but their arguments.
 */
#include "sched_maps.h"

#include "kvm_shared.h"

#define KVM_EXIT_INTR 10
#define EINTR 4

struct kvm_vcpu_stat_generic {
	uint64_t halt_poll_success_ns;
	uint64_t halt_poll_fail_ns;
} RELOCATED;

struct kvm_vcpu_stat {
	struct kvm_vcpu_stat_generic generic;
} RELOCATED;

struct preempt_notifier {
	int unused;
} RELOCATED;

struct kvm_vcpu {
	struct preempt_notifier preempt_notifier;
	int vcpu_id;
	struct kvm_vcpu_stat stat;
} RELOCATED;

struct hlist_head {
	void *first;
} RELOCATED;

struct task_struct___with_notifiers {
	struct hlist_head preempt_notifiers;
} RELOCATED;

MAPPED_ARRAY(control, struct kvm_control);
MAPPED_ARRAY(slots, struct kvm_slot);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 64 << 10);
} notices SEC(".maps");

SHARED_INLINE struct kvm_control *get_control(void)
{
	return array_at(&control, 0);
}

/* The daemon comes for long exits once a second, so they do not wake it. */
SHARED_INLINE void notify(struct kvm_control *shared, const struct kvm_slot *slot,
			  enum notice_kind kind, const struct stall *stall, uint64_t now_ns)
{
	struct kvm_notice notice = { *stall, now_ns, slot->tid, slot->exit_cpu, kind };
	bool urgent = kind == NOTICE_CAME;

	if (bpf_ringbuf_output(&notices, &notice, sizeof(notice),
			       urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) &&
	    !urgent)
		__sync_fetch_and_add(&shared->lost_notices, 1);
}

/* Of the calling thread; SLOT_LIMIT if there is no room. The daemon takes watches alike. */
SHARED_INLINE uint32_t take_watch(struct sched_control *sched, uint32_t tid, uint64_t least_ns)
{
	uint32_t *known = find_watch_index(sched, tid);
	uint32_t index = known ? *known : slot_take(&sched->slots);
	struct watch *watch = array_at(&watches, index);

	if (!watch || known)
		return index;
	watch_begin(watch, tid, bpf_ktime_get_boot_ns(), least_ns);
	watch->clock.state = THREAD_RUNNING;
	/* No slot has this number, and it keeps the daemon from ending the watch. */
	watch->vcpu = SLOT_LIMIT;
	if (bpf_map_update_elem(&watch_of_tid, &tid, &index, BPF_NOEXIST)) {
		sched->slots.states[bounded(index, SLOT_LIMIT)] = SLOT_FREE;
		return SLOT_LIMIT;
	}
	slot_make_ready(&sched->slots, index);
	__sync_fetch_and_add(&sched->filter[bounded(tid, WATCH_FILTER)], 1);
	return index;
}

SHARED_ONCE int take_slot(void)
{
	struct sched_control *sched = array_at(&watching, 0);
	struct kvm_control *shared = get_control();
	uint64_t ids = bpf_get_current_pid_tgid();
	const struct stall none = { 0 };
	struct kvm_slot *slot;
	struct watch *watch;
	uint32_t index;

	if (!sched || !shared)
		return 0;
	index = slot_take(&shared->slots);
	slot = array_at(&slots, index);
	if (!slot)
		return 0;
	slot->watch = take_watch(sched, ids, shared->long_wait_ns);
	watch = array_at(&watches, slot->watch);
	if (!watch) {
		shared->slots.states[bounded(index, SLOT_LIMIT)] = SLOT_FREE;
		return 0;
	}

	watch->vcpu = index + 1;
	watch->least_ns = shared->long_wait_ns;
	slot->began_ns = bpf_ktime_get_boot_ns();
	slot->tid = ids;
	slot->pid = ids >> 32;
	bpf_get_current_comm(slot->thread, sizeof(slot->thread));
	BPF_CORE_READ_STR_INTO(&slot->process, (struct task_struct *)bpf_get_current_task(),
			       group_leader, comm);
	slot_make_ready(&shared->slots, index);
	notify(shared, slot, NOTICE_CAME, &none, slot->began_ns);
	return 1;
}

/* An exit to the VMM comes here five times, and a hash lookup would be a fifth of its cost. */
SHARED_INLINE struct watch *find_own_watch(void)
{
	struct kvm_control *shared = get_control();
	uint32_t tid = bpf_get_current_pid_tgid();
	struct watch *watch;
	uint32_t *index;
	uint16_t *hint;

	if (!shared)
		return NULL;
	hint = &shared->watch_hints[bounded(tid, SLOT_LIMIT)];
	watch = array_at(&watches, *hint - 1);
	if (watch && watch->task.tid == tid && watch->vcpu && watch->clock.state != THREAD_GONE)
		return watch;
	index = bpf_map_lookup_elem(&watch_of_tid, &(uint32_t){ tid });
	watch = index ? bpf_map_lookup_elem(&watches, index) : NULL;
	if (!watch || !watch->vcpu)
		return NULL;
	*hint = *index + 1;
	return watch;
}

/* The calling vCPU's slot, and the present moment. */
SHARED_INLINE struct kvm_slot *begin(struct moment *now)
{
	struct watch *watch = find_own_watch();
	volatile const struct moment *since;

	if (!watch && (!take_slot() || !(watch = find_own_watch())))
		return NULL;
	since = &watch->clock.since;

	/* If we are preempted in between, the time off the CPU must not be newer than the time. */
	now->waited_ns = since->waited_ns;
	now->slept_ns = since->slept_ns;
	now->blocked_ns = since->blocked_ns;
	now->stopped_ns = since->stopped_ns;
	now->ns = bpf_ktime_get_boot_ns();
	if (now->waited_ns != since->waited_ns) {
		now->waited_ns = since->waited_ns;
		now->ns = bpf_ktime_get_boot_ns();
	}
	return array_at(&slots, watch->vcpu - 1);
}

SEC("raw_tp/kvm_entry")
int guest_entry(void *context)
{
	struct kvm_control *shared = get_control();
	struct stall stall = { 0 };
	struct kvm_slot *slot;
	struct moment now;

	if (!shared || !(slot = begin(&now)))
		return 0;
	/* The hook on KVM_RUN, which gave the number, has missed one. */
	slot->account.clock.sums[SUM_UNPAIRED] +=
		slot->number && slot->account.clock.phase == PHASE_VMM;
	account_entry(&slot->account, &now, &stall);
	if (stall.length_ns >= shared->long_exit_ns)
		notify(shared, slot, NOTICE_LONG_EXIT, &stall, now.ns);
	return 0;
}

SHARED_INLINE int on_exit(uint64_t family, uint32_t number, uint32_t flags)
{
	struct kvm_control *shared = get_control();
	struct kvm_slot *slot;
	struct moment now;

	if (!shared)
		return 0;
	slot = begin(&now);
	if (!slot) {
		if (shared->slots.count)
			__sync_fetch_and_add(&shared->untracked_exits, 1);
		return 0;
	}
	slot->exit_cpu = bpf_get_smp_processor_id();
	account_exit(&slot->account, &now, family << CODE_FAMILY_SHIFT | number, flags);
	return 0;
}

SHARED_INLINE int on_device(uint64_t address)
{
	const struct watch *watch = find_own_watch();
	struct kvm_slot *slot = watch ? array_at(&slots, watch->vcpu - 1) : NULL;

	if (slot)
		account_device(&slot->account, address);
	return 0;
}

SEC("raw_tp/kvm_mmio")
int BPF_PROG(mmio_access, int type, int length, uint64_t address)
{
	return on_device(address & ~DEVICE_IS_PORT);
}

#ifdef __TARGET_ARCH_arm64

#define ARM_EXCEPTION_TRAP 2
#define ARM_EXIT_WITH_SERROR (1U << 31)
#define ESR_ELx_EC_WFx 1
#define ESR_ELx_EC_IABT_LOW 0x20
#define ESR_ELx_EC_DABT_LOW 0x24

/* The class is stale unless the exit is a trap. */
SEC("raw_tp/kvm_exit")
int BPF_PROG(guest_exit, uint32_t result, uint32_t class)
{
	uint32_t kind = result & ~ARM_EXIT_WITH_SERROR;
	bool trap = kind == ARM_EXCEPTION_TRAP;
	bool faults = class == ESR_ELx_EC_IABT_LOW || class == ESR_ELx_EC_DABT_LOW;
	uint32_t flags = (class == ESR_ELx_EC_WFx) * EXIT_HALTS | faults * EXIT_FAULTS;

	return on_exit(trap ? FAMILY_ARM_TRAP : FAMILY_ARM_OTHER, trap ? class : kind,
		       trap ? flags : 0);
}

#else

#define VMX_EXIT_HLT 12
#define VMX_EXIT_EPT_VIOLATION 48
#define SVM_EXIT_NPF 0x400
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
SHARED_INLINE uint32_t read_reason(void *vcpu, uint32_t family)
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
	bool halts = family == FAMILY_VMX ? reason == VMX_EXIT_HLT :
					    reason == SVM_EXIT_HLT || reason == SVM_EXIT_IDLE_HLT;
	bool faults = reason == (family == FAMILY_VMX ? VMX_EXIT_EPT_VIOLATION : SVM_EXIT_NPF);

	return on_exit(family, reason, halts * EXIT_HALTS | faults * EXIT_FAULTS);
}

SEC("raw_tp/kvm_pio")
int BPF_PROG(port_access, uint32_t direction, uint32_t port)
{
	return on_device(DEVICE_IS_PORT | port);
}

#endif

SHARED_INLINE int on_run(struct kvm_vcpu *vcpu)
{
	struct kvm_slot *slot;
	struct moment now;

	if (!(slot = begin(&now)))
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
int BPF_PROG(vmm_return, uint32_t reason, int error)
{
	struct kvm_slot *slot;
	struct moment now;

	if ((slot = begin(&now)))
		account_return(&slot->account, &now, error == -EINTR || reason == KVM_EXIT_INTR);
	return 0;
}

/* Since the last halt. A vCPU that is loaded is its thread's one preempt notifier. */
SHARED_INLINE uint64_t take_polling(struct kvm_slot *slot)
{
	const struct task_struct___with_notifiers *task = (void *)bpf_get_current_task();
	const char *notifier = BPF_CORE_READ(task, preempt_notifiers.first);
	const struct kvm_vcpu *vcpu =
		(void *)(notifier - bpf_core_field_offset(struct kvm_vcpu, preempt_notifier));
	uint64_t before_ns = slot->polled_ns;

	if (!notifier)
		return UINT64_MAX;
	slot->polled_ns = 1 + BPF_CORE_READ(vcpu, stat.generic.halt_poll_success_ns) +
			  BPF_CORE_READ(vcpu, stat.generic.halt_poll_fail_ns);
	return before_ns ? less(slot->polled_ns, before_ns) : slot->polled_ns - 1;
}

SEC("raw_tp/kvm_vcpu_wakeup")
int BPF_PROG(halt_end, uint64_t halt_ns, bool slept)
{
	struct kvm_slot *slot;
	struct moment now;

	if ((slot = begin(&now)))
		account_halt(&slot->account, &now, halt_ns, take_polling(slot), slept);
	return 0;
}
