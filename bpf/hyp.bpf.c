/*
 * Takes the hypervisor's events from the callbacks that print them, before their
 * time is cut to microseconds. These run in the thread that reads the pipe, which
 * so has its CPU's batch to itself. The layouts come from BTF, since the events'
 * format files give a wrong offset for vcpu.
 */
#include "kernel.h"

#include "hyp_shared.h"

enum hyp_enter_exit_reason {
	HYP_REASON_SMC,
	HYP_REASON_HVC,
	HYP_REASON_SYS,
	HYP_REASON_PSCI,
	HYP_REASON_HOST_ABORT,
	HYP_REASON_GUEST_EXIT,
	HYP_REASON_ERET_HOST,
	HYP_REASON_ERET_GUEST,
};

struct remote_event_format_hyp_enter {
	uint8_t reason;
	int vcpu;
} RELOCATED;

struct remote_event_format_hyp_exit {
	uint8_t reason;
	int vcpu;
} RELOCATED;

struct seq_buf {
	unsigned long len;
} RELOCATED;

struct trace_seq {
	struct seq_buf seq;
} RELOCATED;

struct trace_remote_iterator {
	struct trace_seq seq;
	unsigned long lost_events;
	uint64_t ts;
	int cpu;
} RELOCATED;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct stamp_batch);
} batches SEC(".maps");

#define MATCH(name)                                                                       \
	if (reason == bpf_core_enum_value(enum hyp_enter_exit_reason, HYP_REASON_##name)) \
	return STAMP_##name

static __always_inline enum stamp_reason translate(uint8_t reason)
{
	MATCH(HVC);
	MATCH(ERET_HOST);
	MATCH(GUEST_EXIT);
	MATCH(ERET_GUEST);
	MATCH(HOST_ABORT);
	MATCH(SMC);
	MATCH(PSCI);
	MATCH(SYS);
	return STAMP_OTHER;
}

/* Linux 6.2 and later, so every kernel that has these callbacks. */
extern void *bpf_rdonly_cast(const void *address, uint32_t type) __ksym;

/* Members are then plain loads; a helper call for each would double our cost. */
#define CAST(address, type) ((type *)bpf_rdonly_cast(address, bpf_core_type_id_kernel(type)))

static __always_inline int add(const char *text, bool is_exit, uint8_t reason, uint32_t vcpu)
{
	const struct trace_remote_iterator *iterator =
		CAST(text - bpf_core_field_offset(struct trace_remote_iterator, seq),
		     struct trace_remote_iterator);
	uint32_t cpu = iterator->cpu;
	struct stamp_batch *batch = bpf_map_lookup_elem(&batches, &cpu);
	struct stamp *stamp;
	uint64_t index;

	if (!batch || batch->reader != bpf_get_current_pid_tgid() >> 32)
		return 0;
	index = batch->count;
	if (index >= STAMP_LIMIT)
		return 0;
	stamp = &batch->stamps[index];
	stamp->time_ns = iterator->ts;
	stamp->lost_events = iterator->lost_events;
	stamp->offset = iterator->seq.seq.len;
	stamp->vcpu = vcpu;
	stamp->reason = translate(reason);
	stamp->is_exit = is_exit;
	batch->count = index + 1;
	return 0;
}

static __always_inline int add_enter(const void *address, const void *text)
{
	const struct remote_event_format_hyp_enter *event =
		CAST(address, struct remote_event_format_hyp_enter);

	return add(text, false, event->reason, event->vcpu);
}

static __always_inline int add_exit(const void *address, const void *text)
{
	const struct remote_event_format_hyp_exit *event =
		CAST(address, struct remote_event_format_hyp_exit);

	return add(text, true, event->reason, event->vcpu);
}

SEC("fentry/remote_event_print_hyp_enter")
int BPF_PROG(enter__1, const void *event, const void *text)
{
	return add_enter(event, text);
}

SEC("kprobe/remote_event_print_hyp_enter")
int BPF_KPROBE(enter__2, const void *event, const void *text)
{
	return add_enter(event, text);
}

SEC("fentry/remote_event_print_hyp_exit")
int BPF_PROG(exit__1, const void *event, const void *text)
{
	return add_exit(event, text);
}

SEC("kprobe/remote_event_print_hyp_exit")
int BPF_KPROBE(exit__2, const void *event, const void *text)
{
	return add_exit(event, text);
}
