/*
 * Times each hypercall from its caller's side. The kernel refuses a kprobe on an hvc, so there is
 * one on either side of it. The first two programs show the opener the kernel's text, where it
 * looks for those; this object is embedded apart, so that the daemon cannot have it loaded.
 */
#include "kernel.h"

#include "hypercalls_shared.h"

struct kallsym_iter {
	unsigned long value;
	char type;
	char name[HVC_FUNCTION_BYTES];
} RELOCATED;

struct bpf_iter_meta {
	struct seq_file *seq;
} RELOCATED;

struct bpf_iter__ksym {
	struct bpf_iter_meta *meta;
	struct kallsym_iter *ksym;
} RELOCATED;

struct task_struct {
	struct task_struct *group_leader;
	char comm[16];
} RELOCATED;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, HVC_TEXT_CHUNK_BYTES);
} text SEC(".maps");

/* An interrupt between two probes may make a hypercall of its own, so the site is in the key. */
struct open_key {
	uint32_t tid;
	uint16_t site;
	/* Of the idle task only, which is thread 0 on every CPU. */
	uint16_t cpu;
};

struct open_call {
	uint64_t start_ns;
	uint32_t number;
	uint32_t cpu;
};

/* A branch between a site's probes leaves an entry behind. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16384);
	__type(key, struct open_key);
	__type(value, struct open_call);
} open_calls SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 2 << 20);
} calls SEC(".maps");

uint64_t lost;

/* /proc/kallsyms hides addresses from whoever lacks CAP_SYSLOG. */
SEC("iter/ksym")
int list_symbols(struct bpf_iter__ksym *context)
{
	struct kallsym_iter *found = context->ksym;
	struct hvc_symbol symbol = { 0 };

	if (!found || (found->type | 0x20) < 't')
		return 0;
	symbol.address = found->value;
	bpf_probe_read_kernel_str(symbol.name, sizeof(symbol.name), found->name);
	bpf_seq_write(context->meta->seq, &symbol, sizeof(symbol));
	return 0;
}

/* Its arguments are an address and a length. Android has no /proc/kcore. */
SEC("raw_tp")
int copy_text(const uint64_t *arguments)
{
	void *chunk = bpf_map_lookup_elem(&text, &(uint32_t){ 0 });
	uint64_t length = arguments[1];

	if (!chunk || length > HVC_TEXT_CHUNK_BYTES)
		return 1;
	return bpf_probe_read_kernel(chunk, length, (const void *)arguments[0]) != 0;
}

static __always_inline struct open_key key_of(union hvc_cookie cookie)
{
	uint32_t tid = bpf_get_current_pid_tgid();

	return (struct open_key){ tid, cookie.site, tid ? 0 : bpf_get_smp_processor_id() };
}

SEC("kprobe")
int before_hvc(struct pt_regs *registers)
{
	const union hvc_cookie cookie = { bpf_get_attach_cookie(registers) };
	const struct open_key key = key_of(cookie);
	struct open_call call = { .cpu = bpf_get_smp_processor_id() };
	uint64_t source = 0;

	bpf_probe_read_kernel(&source, sizeof(source),
			      (uint64_t *)registers + (cookie.source & 31));
	call.number = hvc_function_id(cookie, source) - HVC_KVM_BASE;
	if (call.number > UINT16_MAX)
		return 0;
	call.start_ns = bpf_ktime_get_boot_ns();
	bpf_map_update_elem(&open_calls, &key, &call, BPF_ANY);
	return 0;
}

static __always_inline void tell(const struct open_key *key, const struct open_call *call,
				 uint64_t end_ns)
{
	struct hvc_record *record = bpf_ringbuf_reserve(&calls, sizeof(*record), 0);

	if (!record) {
		__sync_fetch_and_add(&lost, 1);
		return;
	}
	record->start_ns = call->start_ns;
	record->end_ns = end_ns;
	record->lost = lost;
	record->tid = key->tid;
	record->pid = bpf_get_current_pid_tgid() >> 32;
	record->cpu = call->cpu;
	record->site = key->site;
	record->number = call->number;
	bpf_probe_read_kernel(record->process, sizeof(record->process),
			      bpf_get_current_task_btf()->group_leader->comm);
	/* Hypercalls are made from inside the scheduler, where nobody may be woken. */
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

SEC("kprobe")
int after_hvc(struct pt_regs *registers)
{
	uint64_t end_ns = bpf_ktime_get_boot_ns();
	const struct open_key key = key_of((union hvc_cookie){ bpf_get_attach_cookie(registers) });
	const struct open_call *call = bpf_map_lookup_elem(&open_calls, &key);

	if (!call)
		return 0;
	tell(&key, call, end_ns);
	bpf_map_delete_elem(&open_calls, &key);
	return 0;
}
