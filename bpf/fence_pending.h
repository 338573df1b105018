/* fence_pending.h: the part of fence.bpf.c that keeps jobs and open waits in the kernel. */
#pragma once

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, PENDING_LIMIT);
	__type(key, __u64);
	__type(value, struct fence_pending);
} pending SEC(".maps");

static __always_inline __u64 id_of(struct dma_fence *fence)
{
	return BPF_CORE_READ(fence, context) << 32 | (__u32)BPF_CORE_READ(fence, seqno);
}

/* NULL if it has signalled. That is asked again, as its hook may have run before we added it. */
static __always_inline struct fence_pending *pending_get(struct dma_fence *fence)
{
	struct fence_pending fresh = {}, *entry;
	__u64 id;

	if (is_signaled(fence))
		return NULL;
	id = id_of(fence);
	fresh.since_ns = bpf_ktime_get_boot_ns();
	bpf_map_update_elem(&pending, &id, &fresh, BPF_NOEXIST);
	if (is_signaled(fence)) {
		bpf_map_delete_elem(&pending, &id);
		return NULL;
	}
	entry = bpf_map_lookup_elem(&pending, &id);
	if (!entry && !is_signaled(fence))
		__sync_fetch_and_add(&shared.untracked, 1);
	return entry;
}

static __always_inline struct fence_pending *wait_begins(struct dma_fence *fence, __u32 waiter)
{
	struct fence_pending *entry = pending_get(fence);
	__u64 thread = bpf_get_current_pid_tgid();
	__u64 now_ns;

	if (!entry || __sync_fetch_and_add(&entry->waiters, 1) > 0)
		return entry;
	now_ns = bpf_ktime_get_boot_ns();
	if (!entry->timeout_jiffies && now_ns - entry->left_ns > WAIT_AGAIN_NS)
		entry->since_ns = now_ns;
	entry->waiter = waiter;
	entry->tid = (__u32)thread;
	entry->tgid = thread >> 32;
	bpf_get_current_comm(entry->comm, sizeof(entry->comm));
	return entry;
}

static __always_inline void wait_ends(struct dma_fence *fence)
{
	__u64 id = id_of(fence);
	struct fence_pending *entry = bpf_map_lookup_elem(&pending, &id);

	if (!entry || entry->waiters <= 0)
		return;
	entry->left_ns = bpf_ktime_get_boot_ns();
	__sync_fetch_and_add(&entry->waiters, -1);
}

/* The loader attaches in this order, so nothing is added before it can be taken out. */
SEC("raw_tp/dma_fence_signaled")
int error(__u64 *ctx)
{
	struct dma_fence *fence = (void *)ctx[0];
	int code = BPF_CORE_READ(fence, error);
	__u64 id = id_of(fence);
	struct fence_pending *entry = bpf_map_lookup_elem(&pending, &id);
	bool vital = entry && entry->vital;

	if (entry)
		bpf_map_delete_elem(&pending, &id);
	if (code < 0 || (vital && shared.paused)) {
		struct fence_record record = { .context = id >> 32, .seqno = id };

		record.value = code < 0 ? -code : 0;
		send(&record, vital && shared.paused ? RECORD_SIGNAL : RECORD_ERROR,
		     NO_DEVICE_BYTES);
	}
	return 0;
}

/* Of a signalled fence it is no news, so this spares the daemon a third of its events. */
SEC("raw_tp/dma_fence_destroy")
int destroy(__u64 *ctx)
{
	struct dma_fence *fence = (void *)ctx[0];

	if (!is_signaled(fence)) {
		__u64 id = id_of(fence);
		struct fence_record record = { .context = id >> 32, .seqno = id };

		bpf_map_delete_elem(&pending, &id);
		send(&record, RECORD_ABANDONED, NO_DEVICE_BYTES);
	}
	return 0;
}

SEC("raw_tp/dma_fence_wait_end")
int wait_end(__u64 *ctx)
{
	if (!is_signaled((void *)ctx[0]))
		wait_ends((void *)ctx[0]);
	return 0;
}

SEC("raw_tp/dma_fence_wait_start")
int wait(__u64 *ctx)
{
	wait_begins((void *)ctx[0], WAITER_THREAD);
	return 0;
}
