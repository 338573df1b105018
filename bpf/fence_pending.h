/* fence_pending.h: the part of fence.bpf.c that keeps jobs and open waits in the kernel. */
#pragma once

#define LINK_LIMIT 8
/* What an array has for its error until it signals. */
#define ARRAY_PENDING_ERROR 1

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

/* Out of line, as the functions that call one another here share 512 bytes of stack. */
__noinline int pending_add(__u64 id)
{
	struct fence_pending fresh = { .since_ns = bpf_ktime_get_boot_ns() };

	return bpf_map_update_elem(&pending, &id, &fresh, BPF_NOEXIST);
}

/* NULL if it has signalled. That is asked again, as its hook may have run before we added it. */
static __always_inline struct fence_pending *pending_get(struct dma_fence *fence)
{
	struct fence_pending *entry;
	__u64 id;

	if (is_signaled(fence))
		return NULL;
	id = id_of(fence);
	pending_add(id);
	if (is_signaled(fence)) {
		bpf_map_delete_elem(&pending, &id);
		return NULL;
	}
	entry = bpf_map_lookup_elem(&pending, &id);
	if (!entry && !is_signaled(fence))
		__sync_fetch_and_add(&shared.untracked, 1);
	return entry;
}

static __always_inline void mark_found(struct fence_pending *entry, __u64 age_ns)
{
	__u64 now_ns = bpf_ktime_get_boot_ns();

	shared.found = entry->found = true;
	if (age_ns < now_ns && now_ns - age_ns < entry->since_ns)
		entry->since_ns = now_ns - age_ns;
}

/*
 * Enters a job that was pushed before the hooks, if @address is such a job's fence: it
 * then follows the job's other fence, which has its seqno and the context before.
 */
__noinline int adopt_job(__u64 address)
{
	struct drm_sched_fence *fences;
	struct fence_pending *entry;

	if (!bpf_core_type_exists(struct drm_sched_fence))
		return false;
	fences = CONTAINER(address, struct drm_sched_fence, finished);
	if (id_of(&fences->scheduled) + (1ULL << 32) != id_of((void *)address) ||
	    !is_address((__u64)BPF_CORE_READ(fences, sched)))
		return false;
	entry = pending_get((void *)address);
	if (!entry)
		return false;
	entry->timeout_jiffies = BPF_CORE_READ(fences, sched, timeout) ?: 1;
	if (is_signaled(&fences->scheduled))
		mark_found(entry, bpf_ktime_get_ns() - BPF_CORE_READ(fences, scheduled.timestamp));
	return true;
}

/* If @address is a pending job's fence, notes that in the entry of the fence @awaited. */
__noinline int note_job(__u64 address, __u64 awaited)
{
	__u64 id = id_of((void *)address);
	struct fence_pending *entry = bpf_map_lookup_elem(&pending, &id);

	if (!(entry && entry->timeout_jiffies) && !adopt_job(address))
		return false;
	entry = bpf_map_lookup_elem(&pending, &awaited);
	if (entry && id != awaited)
		entry->jobs[bounded(entry->job_count++, PENDING_JOBS)] = id;
	return true;
}

/* The same for a job or for the members of an array. False if it is neither. */
__noinline int note_members(__u64 address, __u64 awaited)
{
	struct dma_fence_array *array = (void *)address;
	__u64 members;
	__u32 count;

	if (!is_address(address))
		return false;
	if (BPF_CORE_READ((struct dma_fence *)address, error) != ARRAY_PENDING_ERROR)
		return note_job(address, awaited);
	members = (__u64)BPF_CORE_READ(array, fences);
	count = BPF_CORE_READ(array, num_fences);
	for (__u32 i = 0; i < MEMBER_LIMIT && i < count; i++)
		note_job(word_at(members + i * sizeof(void *)), awaited);
	return true;
}

/* The address of a chain's ops is not ours to know, so they go by name, which is slow. */
__noinline int is_link(__u64 address)
{
	static const char by_name[] = "%ps";
	struct dma_fence_chain *link = (void *)address;
	__u64 function, name[3] = {}, wanted[2];

	if (!is_address(address) || !is_address((__u64)BPF_CORE_READ(link, fence)) ||
	    BPF_CORE_READ(link, prev_seqno) > BPF_CORE_READ(link, base.seqno))
		return false;
	function = (__u64)BPF_CORE_READ(link, base.ops, get_driver_name);
	bpf_snprintf((char *)name, sizeof(name), by_name, &function, sizeof(function));
	__builtin_memcpy(wanted, "dma_fence_chain_", sizeof(wanted));
	return name[0] == wanted[0] && name[1] == wanted[1];
}

/* A wait may last as long as the jobs behind it may, and their events may be shed or past. */
__noinline int note_jobs(__u64 address)
{
	__u64 awaited;

	if (!shared.has_jobs && !bpf_core_type_exists(struct drm_sched_fence))
		return 0;
	awaited = id_of((void *)address);
	for (int i = 0; i < LINK_LIMIT && !note_members(address, awaited) && is_link(address);
	     i++) {
		struct dma_fence_chain *link = (void *)address;

		note_members((__u64)BPF_CORE_READ(link, fence), awaited);
		address = (__u64)BPF_CORE_READ(link, prev);
	}
	return 0;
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
	/* A flip is late whatever it waits for. */
	if (!entry->timeout_jiffies && waiter != WAITER_COMMIT)
		note_jobs((__u64)fence);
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
