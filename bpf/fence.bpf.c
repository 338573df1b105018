/*
 * The hooks of the fence collector: what stock kernels have no event for.
 * Each is an fentry or fexit, and a kprobe where those cannot attach.
 */
#include "fence_kernel.h"
#include "fence_record.h"

#define MEMBER_LIMIT 32
#define CRTC_LIMIT 16
#define PLANE_LIMIT 64
#define NO_DEVICE_BYTES __builtin_offsetof(struct fence_record, device)

struct open_commit {
	__u64 begin_ns;
	__u64 number; /* 0 until it is past the point of no return */
};

struct awaited_flip {
	__u32 commit;
	__u32 crtc;
};

struct fence_shared shared;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 256 * 1024);
} records SEC(".maps");

#define SMALL_MAP(name, value_type)                  \
	struct {                                     \
		__uint(type, BPF_MAP_TYPE_LRU_HASH); \
		__uint(max_entries, 1024);           \
		__type(key, __u64);                  \
		__type(value, value_type);           \
	} name SEC(".maps")

/* The first two by thread, the last by the address of the event that ends the flip. */
SMALL_MAP(open_commits, struct open_commit);
SMALL_MAP(open_chains, __u64);
SMALL_MAP(awaited_flips, struct awaited_flip);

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

static __always_inline void send(struct fence_record *record, __u32 kind, __u64 bytes)
{
	__u64 thread = bpf_get_current_pid_tgid();

	if (shared.paused)
		return;
	record->kind = kind;
	record->time_ns = bpf_ktime_get_boot_ns();
	record->cpu = bpf_get_smp_processor_id();
	record->tid = (__u32)thread;
	record->tgid = thread >> 32;
	bpf_get_current_comm(record->comm, sizeof(record->comm));
	if (bpf_ringbuf_output(&records, record, bytes, 0))
		__sync_fetch_and_add(&shared.lost, 1);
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

SEC("raw_tp/dma_fence_signaled")
int error(__u64 *ctx)
{
	struct dma_fence *fence = (void *)ctx[0];
	int code = BPF_CORE_READ(fence, error);

	if (code < 0) {
		struct fence_record record = { .value = -code };

		set_fence(&record, fence);
		send(&record, RECORD_ERROR, NO_DEVICE_BYTES);
	}
	return 0;
}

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

static __always_inline bool is_syncobj_wait(struct dma_fence *fence, __u64 callback)
{
	if (bpf_core_type_exists(struct syncobj_wait_entry)) {
		struct syncobj_wait_entry *entry =
			CONTAINER(callback, struct syncobj_wait_entry, fence_cb);

		if (BPF_CORE_READ(entry, fence) == fence &&
		    (__u64)BPF_CORE_READ(entry, task) == bpf_get_current_task())
			return true;
	}
	if (bpf_core_type_exists(struct syncobj_eventfd_entry)) {
		struct syncobj_eventfd_entry *entry =
			CONTAINER(callback, struct syncobj_eventfd_entry, fence_cb);

		return BPF_CORE_READ(entry, fence) == fence &&
		       BPF_CORE_READ(entry, node.next) == &entry->node;
	}
	return false;
}

static __always_inline void on_callback(const __u64 *args, __u32 kind, enum fence_callback sort)
{
	struct dma_fence *fence = (void *)args[0];
	struct fence_record record = { .value = sort };

	if (is_signaled(fence) ||
	    !(sort == CALLBACK_POLL ? is_poll(args[1]) : is_syncobj_wait(fence, args[1])))
		return;
	set_fence(&record, fence);
	send(&record, kind, NO_DEVICE_BYTES);
}

#define on_poll(args) on_callback(args, RECORD_CALLBACK_ADDED, CALLBACK_POLL)
#define on_poll_end(args) on_callback(args, RECORD_CALLBACK_REMOVED, CALLBACK_POLL)
#define on_syncobj(args) on_callback(args, RECORD_CALLBACK_ADDED, CALLBACK_SYNCOBJ)
#define on_syncobj_end(args) on_callback(args, RECORD_CALLBACK_REMOVED, CALLBACK_SYNCOBJ)

ON_ENTRY(poll, dma_fence_add_callback, 2, on_poll)
ON_ENTRY(poll_end, dma_fence_remove_callback, 2, on_poll_end)
/* These need DRM's types, so the daemon asks for them once DRM is loaded. */
ON_ENTRY(syncobj, dma_fence_add_callback, 2, on_syncobj)
ON_ENTRY(syncobj_end, dma_fence_remove_callback, 2, on_syncobj_end)

/* The scheduler */

static __always_inline void set_job(struct fence_record *record, struct drm_sched_job *job)
{
	struct drm_sched_fence *fences = BPF_CORE_READ(job, s_fence);

	set_fence(record, &fences->finished);
}

static __always_inline void on_push_job(const __u64 *args)
{
	struct drm_sched_job *job = (void *)args[0];
	struct fence_record record = {};

	if (!bpf_core_field_exists(job->id))
		return;
	set_job(&record, job);
	set_device(&record, BPF_CORE_READ(job, sched, dev));
	send(&record, RECORD_JOB_DEVICE, sizeof(record));
}

static __always_inline void on_timeout(const __u64 *args)
{
	struct drm_gpu_scheduler *scheduler =
		CONTAINER(args[0], struct drm_gpu_scheduler, work_tdr);
	struct list_head *first = BPF_CORE_READ(scheduler, pending_list.next);
	struct fence_record record = {};

	if (first == &scheduler->pending_list)
		return;
	set_job(&record, CONTAINER(first, struct drm_sched_job, list));
	send(&record, RECORD_JOB_TIMEOUT, NO_DEVICE_BYTES);
}

ON_ENTRY(push_job, drm_sched_entity_push_job, 1, on_push_job)
ON_ENTRY(timeout, drm_sched_job_timedout, 1, on_timeout)

#include "fence_display.h"
