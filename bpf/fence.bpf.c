/*
 * The hooks of the fence collector: what stock kernels have no event for.
 * Each is an fentry or fexit, and a kprobe where those cannot attach.
 */
#include "fence_kernel.h"
#include "fence_record.h"

#define MEMBER_LIMIT 32
#define CRTC_LIMIT 16
#define PLANE_LIMIT 64
#define RING_BYTES (512 * 1024)

struct open_commit {
	__u64 begin_ns;
	__u64 number; /* 0 until it is past the point of no return */
};

struct awaited_flip {
	__u32 commit;
	__u32 crtc;
	__u32 found; /* by a search, and not yet told */
};

struct fence_shared shared;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_BYTES);
} records SEC(".maps");

#define SMALL_MAP(name, value_type)                  \
	struct {                                     \
		__uint(type, BPF_MAP_TYPE_LRU_HASH); \
		__uint(max_entries, 1024);           \
		__type(key, __u64);                  \
		__type(value, value_type);           \
	} name SEC(".maps")

/* Two by thread, one by the address of the event that ends the flip, and one by CRTC. */
SMALL_MAP(open_commits, struct open_commit);
SMALL_MAP(open_chains, __u64);
SMALL_MAP(awaited_flips, struct awaited_flip);
SMALL_MAP(told_screens, __u32);

/* Copied arguments are plain numbers to the verifier, so one body serves both kinds. */
#define ON_ENTRY(hook, function, count, body)                                                 \
	SEC("fentry/" #function) int hook##__1(void *ctx)                                     \
	{                                                                                     \
		__u64 args[5] = {};                                                           \
                                                                                              \
		bpf_probe_read_kernel(args, (count) * sizeof(__u64), ctx);                    \
		body(args);                                                                   \
		return 0;                                                                     \
	}                                                                                     \
	SEC("kprobe/" #function) int hook##__2(struct pt_regs *ctx)                           \
	{                                                                                     \
		__u64 args[5] = { PT_REGS_PARM1(ctx), PT_REGS_PARM2(ctx), PT_REGS_PARM3(ctx), \
				  PT_REGS_PARM4(ctx), PT_REGS_PARM5(ctx) };                   \
                                                                                              \
		body(args);                                                                   \
		return 0;                                                                     \
	}

#define ON_EXIT(hook, function, count, body)                           \
	SEC("fexit/" #function) int hook##__1(__u64 *ctx)              \
	{                                                              \
		body((count) ? (int)ctx[count] : 0);                   \
		return 0;                                              \
	}                                                              \
	SEC("kretprobe/" #function) int hook##__2(struct pt_regs *ctx) \
	{                                                              \
		body((int)PT_REGS_RC(ctx));                            \
		return 0;                                              \
	}

/* A quarter of the ring is kept for vital records, so that a storm crowds out no flip. */
static __always_inline void send(struct fence_record *record, __u32 kind, __u64 bytes)
{
	__u64 thread = bpf_get_current_pid_tgid();
	bool vital = kind >= RECORD_JOB_TIMEOUT;

	if (!vital && shared.paused)
		return;
	if (!vital && bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) > RING_BYTES / 4 * 3) {
		__sync_fetch_and_add(&shared.lost, 1);
		return;
	}
	record->kind = kind;
	record->time_ns = bpf_ktime_get_boot_ns();
	record->cpu = bpf_get_smp_processor_id();
	if (!record->tid) {
		record->tid = (__u32)thread;
		record->tgid = thread >> 32;
		bpf_get_current_comm(record->comm, sizeof(record->comm));
	}
	if (bpf_ringbuf_output(&records, record, bytes, 0))
		__sync_fetch_and_add(vital ? &shared.lost_vital : &shared.lost, 1);
}

static __always_inline void set_fence(struct fence_record *record, struct dma_fence *fence)
{
	record->context = BPF_CORE_READ(fence, context);
	record->seqno = BPF_CORE_READ(fence, seqno);
}

static __always_inline void set_device(struct fence_record *record, struct device *device)
{
	bpf_probe_read_kernel_str(record->device, sizeof(record->device),
				  BPF_CORE_READ(device, kobj.name));
}

static __always_inline bool is_signaled(struct dma_fence *fence)
{
	__u32 bit = 0;

	if (bpf_core_enum_value_exists(enum dma_fence_flag_bits, DMA_FENCE_FLAG_SIGNALED_BIT))
		bit = bpf_core_enum_value(enum dma_fence_flag_bits, DMA_FENCE_FLAG_SIGNALED_BIT);
	return BPF_CORE_READ(fence, flags) >> bit & 1;
}

static __always_inline bool is_address(__u64 word)
{
	return (__s64)word < 0 && word % sizeof(word) == 0;
}

static __always_inline __u64 word_at(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

#include "fence_pending.h"
#include "fence_search.h"

/* Arrays and chains */

static __always_inline void send_part(struct fence_record *record, __u32 kind,
				      struct dma_fence *part)
{
	if (!part)
		return;
	record->other_context = BPF_CORE_READ(part, context);
	record->other_seqno = BPF_CORE_READ(part, seqno);
	send(record, kind, NO_DEVICE_BYTES);
}

/* @args: the count, the members, the context and the seqno. */
static __always_inline void on_array(const __u64 *args)
{
	struct fence_record record = { .context = args[2], .seqno = args[3] };
	struct dma_fence **members = (void *)args[1];

	if (shared.paused)
		return;
	for (int i = 0; i < MEMBER_LIMIT && i < (int)args[0]; i++) {
		struct dma_fence *member = NULL;

		bpf_probe_read_kernel(&member, sizeof(void *), members + i);
		send_part(&record, RECORD_MEMBER, member);
	}
}

static __always_inline void on_array_init(const __u64 *args)
{
	on_array(args + 1);
}

/* Where both exist one calls the other, and the model takes an edge once. */
ON_ENTRY(array_create, dma_fence_array_create, 4, on_array)
ON_ENTRY(array_init, dma_fence_array_init, 5, on_array_init)

static __always_inline void on_chain_begin(const __u64 *args)
{
	__u64 thread = bpf_get_current_pid_tgid();

	bpf_map_update_elem(&open_chains, &thread, args, BPF_ANY);
}

/* A link has its context only once the call is over. */
static __always_inline void on_chain_end(int unused)
{
	__u64 thread = bpf_get_current_pid_tgid();
	struct dma_fence_chain **found = bpf_map_lookup_elem(&open_chains, &thread);
	struct fence_record record = {};
	struct dma_fence_chain *chain;

	if (!found)
		return;
	chain = *found;
	bpf_map_delete_elem(&open_chains, &thread);
	set_fence(&record, &chain->base);
	send_part(&record, RECORD_LINK, BPF_CORE_READ(chain, fence));
	send_part(&record, RECORD_LINK, BPF_CORE_READ(chain, prev));
}

ON_ENTRY(chain_begin, dma_fence_chain_init, 1, on_chain_begin)
ON_EXIT(chain_end, dma_fence_chain_init, 0, on_chain_end)

/*
 * Waits that fire no event. They all add a callback, which lies in a struct of
 * their own; each test looks for a pointer that only that struct would hold there.
 */

static __always_inline bool is_poll(__u64 callback)
{
	struct sync_file *sync = CONTAINER(callback, struct sync_file, cb);
	__u64 queue = (__u64)BPF_CORE_READ((struct dma_buf_poll_cb_t *)callback, poll);
	__u64 buffer = queue - OFFSET(struct dma_buf, poll);

	if (callback == buffer + OFFSET(struct dma_buf, cb_in) ||
	    callback == buffer + OFFSET(struct dma_buf, cb_out))
		return true;
	return BPF_CORE_READ(sync, file, private_data) == sync;
}

static __always_inline bool is_eventfd_wait(struct dma_fence *fence, __u64 callback)
{
	struct syncobj_eventfd_entry *entry;

	if (!bpf_core_type_exists(struct syncobj_eventfd_entry))
		return false;
	entry = CONTAINER(callback, struct syncobj_eventfd_entry, fence_cb);
	return BPF_CORE_READ(entry, fence) == fence &&
	       BPF_CORE_READ(entry, node.next) == &entry->node;
}

static __always_inline bool is_syncobj_wait(struct dma_fence *fence, __u64 callback)
{
	if (bpf_core_type_exists(struct syncobj_wait_entry)) {
		struct syncobj_wait_entry *entry =
			CONTAINER(callback, struct syncobj_wait_entry, fence_cb);

		if (BPF_CORE_READ(entry, fence) == fence &&
		    (__u64)BPF_CORE_READ(entry, task) == bpf_get_current_task())
			return true;
	}
	return is_eventfd_wait(fence, callback);
}

/* Out of line, so that its record is not on the stack while jobs are looked for. */
__noinline int send_callback(__u64 fence, __u32 kind, __u32 sort)
{
	struct fence_record record = { .value = sort };

	set_fence(&record, (void *)fence);
	send(&record, kind, NO_DEVICE_BYTES);
	return 0;
}

static __always_inline void on_callback(const __u64 *args, __u32 kind, enum fence_waiter sort)
{
	struct dma_fence *fence = (void *)args[0];

	if (is_signaled(fence) ||
	    !(sort == WAITER_POLL ? is_poll(args[1]) : is_syncobj_wait(fence, args[1])))
		return;
	if (kind == RECORD_CALLBACK_ADDED)
		wait_begins(fence, sort);
	else
		wait_ends(fence);
	send_callback(args[0], kind, sort);
}

#define on_poll(args) on_callback(args, RECORD_CALLBACK_ADDED, WAITER_POLL)
#define on_poll_end(args) on_callback(args, RECORD_CALLBACK_REMOVED, WAITER_POLL)
#define on_syncobj(args) on_callback(args, RECORD_CALLBACK_ADDED, WAITER_SYNCOBJ)
#define on_syncobj_end(args) on_callback(args, RECORD_CALLBACK_REMOVED, WAITER_SYNCOBJ)

ON_ENTRY(poll, dma_fence_add_callback, 2, on_poll)
ON_ENTRY(poll_end, dma_fence_remove_callback, 2, on_poll_end)
/* These need DRM's types, so the daemon asks for them once DRM is loaded. */
ON_ENTRY(syncobj, dma_fence_add_callback, 2, on_syncobj)
ON_ENTRY(syncobj_end, dma_fence_remove_callback, 2, on_syncobj_end)

/* The scheduler */

static __always_inline struct dma_fence *fence_of_job(struct drm_sched_job *job)
{
	struct drm_sched_fence *fences = BPF_CORE_READ(job, s_fence);

	return &fences->finished;
}

static __always_inline void on_push_job(const __u64 *args)
{
	struct drm_sched_job *job = (void *)args[0];
	struct dma_fence *fence = fence_of_job(job);
	struct fence_pending *entry = pending_get(fence);
	struct fence_record record = { .value = BPF_CORE_READ(job, sched, timeout) };

	if (!shared.has_jobs)
		shared.has_jobs = true;
	if (entry)
		entry->timeout_jiffies = record.value ?: 1;
	set_fence(&record, fence);
	send(&record, RECORD_JOB_LIMIT, NO_DEVICE_BYTES);
	if (!bpf_core_field_exists(job->id))
		return;
	set_device(&record, BPF_CORE_READ(job, sched, dev));
	send(&record, RECORD_JOB_DEVICE, NO_NAME_BYTES);
}

/* It names the ring, as the job's own events may have been shed. */
static __always_inline void on_timeout(const __u64 *args)
{
	struct drm_gpu_scheduler *scheduler =
		CONTAINER(args[0], struct drm_gpu_scheduler, work_tdr);
	struct list_head *first = BPF_CORE_READ(scheduler, pending_list.next);
	struct fence_record record = {};
	struct fence_pending *entry;
	struct dma_fence *fence;

	if (first == &scheduler->pending_list)
		return;
	fence = fence_of_job(CONTAINER(first, struct drm_sched_job, list));
	entry = pending_get(fence);
	if (entry)
		entry->vital = true;
	set_fence(&record, fence);
	set_device(&record, BPF_CORE_READ(scheduler, dev));
	bpf_probe_read_kernel_str(record.name, sizeof(record.name), BPF_CORE_READ(scheduler, name));
	send(&record, RECORD_JOB_TIMEOUT, sizeof(record));
}

ON_ENTRY(push_job, drm_sched_entity_push_job, 1, on_push_job)
ON_ENTRY(timeout, drm_sched_job_timedout, 1, on_timeout)

#include "fence_display.h"
#include "fence_search_drm.h"
