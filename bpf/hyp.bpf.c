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

/* The verifier lets no typed pointer move backwards, so this makes it a number. */
static __always_inline struct trace_remote_iterator *iterator_of(struct trace_seq *text)
{
	char *address;

	bpf_probe_read_kernel(&address, sizeof(address), &text);
	return (void *)(address - bpf_core_field_offset(struct trace_remote_iterator, seq));
}

static __always_inline int add(struct trace_seq *text, bool is_exit, uint8_t reason, uint32_t vcpu)
{
	struct trace_remote_iterator *iterator = iterator_of(text);
	uint32_t cpu = BPF_CORE_READ(iterator, cpu);
	struct stamp_batch *batch = bpf_map_lookup_elem(&batches, &cpu);
	struct stamp *stamp;
	uint64_t index;

	if (!batch || batch->reader != bpf_get_current_pid_tgid() >> 32)
		return 0;
	index = batch->count;
	if (index >= STAMP_LIMIT)
		return 0;
	stamp = &batch->stamps[index];
	stamp->time_ns = BPF_CORE_READ(iterator, ts);
	stamp->lost_events = BPF_CORE_READ(iterator, lost_events);
	stamp->offset = BPF_CORE_READ(text, seq.len);
	stamp->vcpu = vcpu;
	stamp->reason = translate(reason);
	stamp->is_exit = is_exit;
	batch->count = index + 1;
	return 0;
}

#define ADD(event, text, is_exit) \
	add(text, is_exit, BPF_CORE_READ(event, reason), BPF_CORE_READ(event, vcpu))

SEC("fentry/remote_event_print_hyp_enter")
int BPF_PROG(enter__1, struct remote_event_format_hyp_enter *event, struct trace_seq *text)
{
	return ADD(event, text, false);
}

SEC("kprobe/remote_event_print_hyp_enter")
int BPF_KPROBE(enter__2, struct remote_event_format_hyp_enter *event, struct trace_seq *text)
{
	return ADD(event, text, false);
}

SEC("fentry/remote_event_print_hyp_exit")
int BPF_PROG(exit__1, struct remote_event_format_hyp_exit *event, struct trace_seq *text)
{
	return ADD(event, text, true);
}

SEC("kprobe/remote_event_print_hyp_exit")
int BPF_KPROBE(exit__2, struct remote_event_format_hyp_exit *event, struct trace_seq *text)
{
	return ADD(event, text, true);
}
