/*
 * fence_search.h: the part of fence.bpf.c that finds the waits which began before
 * the hooks. Each has a callback on its fence's list: a sleeping thread's is on its
 * stack or pointed to from there, and a poll's is in its file. The daemon runs these
 * iterators once, and gives them nothing.
 */
#pragma once

/* The frames of a wait lie next to the scheduler's. */
#define STACK_WORDS 128
#define CALLBACK_LIMIT 64

/* dma_fence_default_wait() and i915 have this; neither type is in every kernel's BTF. */
struct sleeper {
	__u64 next, previous, function, task;
};

/* The head of a struct syncobj_wait_entry, whose callback follows. */
struct syncobj_sleeper {
	__u64 next, previous, task, fence;
};

struct stack_search {
	__u64 task;
	__u64 stack;
	__u64 fence;
	__u32 waiter;
};

static __always_inline bool is_awaited_fence(struct dma_fence *fence)
{
	int code = BPF_CORE_READ(fence, error);
	__u32 listened = 2;

	if (bpf_core_enum_value_exists(enum dma_fence_flag_bits, DMA_FENCE_FLAG_ENABLE_SIGNAL_BIT))
		listened = bpf_core_enum_value(enum dma_fence_flag_bits,
					       DMA_FENCE_FLAG_ENABLE_SIGNAL_BIT);
	return BPF_CORE_READ(fence, flags) >> listened & 1 && !is_signaled(fence) &&
	       code <= ARRAY_PENDING_ERROR && code > -4096 &&
	       BPF_CORE_READ(fence, refcount.refcount.refs.counter) > 0 &&
	       (__s64)BPF_CORE_READ(fence, ops, get_driver_name) < 0 &&
	       (__s64)BPF_CORE_READ(fence, ops, get_timeline_name) < 0;
}

/*
 * 0 unless @callback is on a pending fence's list. In a callback a function follows
 * the links; in the fence, its context does.
 */
__noinline long fence_of_callback(__u64 callback)
{
	__u64 node = callback;

	for (int i = 0; i < CALLBACK_LIMIT && (__s64)word_at(node + 16) < 0; i++) {
		__u64 next = word_at(node);

		if (next == callback || word_at(next + 8) != node)
			return 0;
		node = next;
	}
	node = (__u64)CONTAINER(node, struct dma_fence, cb_list);
	return node + OFFSET(struct dma_fence, cb_list) != callback &&
			       is_awaited_fence((void *)node) ?
		       node :
		       0;
}

/*
 * At least this long. A task's clock lags its run queue's by that CPU's interrupts
 * and stolen time, which only grow; and an idle CPU's clocks stand, so ours is read.
 */
static __always_inline __u64 asleep_ns(struct task_struct *task)
{
	struct task_struct *self = (void *)bpf_get_current_task();
	struct rq *queue;
	__s64 length_ns;

	if (!bpf_core_field_exists(task->se.cfs_rq))
		return 0;
	queue = BPF_CORE_READ(task, se.cfs_rq, rq);
	length_ns = BPF_CORE_READ(self, se.cfs_rq, rq, clock) - BPF_CORE_READ(task, se.exec_start);
	length_ns += BPF_CORE_READ(queue, clock_task);
	length_ns -= BPF_CORE_READ(queue, clock);
	return length_ns > 0 && BPF_CORE_READ(task, __state) ? length_ns : 0;
}

/* A file is met once for each process that holds it, and a sleeping thread only once. */
__noinline int add_found(__u64 fence, __u64 thread, __u32 waiter, __u64 age_ns)
{
	struct fence_pending *entry = pending_get((void *)fence);
	struct task_struct *task = (void *)thread;
	bool by_file = waiter == WAITER_POLL || !age_ns;

	if (!entry || (entry->waiters > 0 && (!entry->found || by_file)) ||
	    __sync_fetch_and_add(&entry->waiters, 1) > 0)
		return 0;
	mark_found(entry, age_ns);
	entry->waiter = waiter;
	entry->tid = BPF_CORE_READ(task, pid);
	entry->tgid = BPF_CORE_READ(task, tgid);
	BPF_CORE_READ_STR_INTO(&entry->comm, task, comm);
	return 0;
}

static __always_inline bool try_address(struct stack_search *search, __u64 address)
{
	union {
		struct sleeper plain;
		struct syncobj_sleeper syncobj;
	} at;

	if (!is_address(address) || bpf_probe_read_kernel(&at, sizeof(at), (void *)address))
		return false;
	if (at.plain.task == search->task) {
		search->waiter = WAITER_THREAD;
		search->fence = fence_of_callback(address);
	} else if (at.syncobj.task == search->task && is_address(at.syncobj.fence) &&
		   fence_of_callback(address + sizeof(at.syncobj)) == at.syncobj.fence) {
		search->waiter = WAITER_SYNCOBJ;
		search->fence = at.syncobj.fence;
	}
	return search->fence;
}

static long try_stack_word(__u32 index, struct stack_search *search)
{
	__u64 address = search->stack + index * sizeof(__u64);

	return try_address(search, address) || try_address(search, word_at(address)) ? 1 : 0;
}

SEC("iter/task")
int find_sleepers(void *ctx)
{
	struct stack_search search = {};
	struct task_struct *task;
	__u64 args[2] = {};

	bpf_probe_read_kernel(args, sizeof(args), ctx);
	task = (void *)args[1];
	if (!task || !BPF_CORE_READ(task, __state))
		return 0;
	search.task = args[1];
#ifdef __TARGET_ARCH_arm64
	search.stack = BPF_CORE_READ(task, thread.cpu_context.sp);
#else
	search.stack = BPF_CORE_READ(task, thread.sp);
#endif
	bpf_loop(STACK_WORDS, try_stack_word, &search, 0);
	if (search.fence) {
		add_found(search.fence, search.task, search.waiter, asleep_ns(task));
		note_jobs(search.fence);
	}
	return 0;
}

/* poll() and select() name their thread; for epoll, the file's holder stands in. */
static __always_inline void try_poll(struct task_struct *holder, struct wait_queue_head *queue,
				     __u64 callback)
{
	struct list_head *first = BPF_CORE_READ(queue, head.next);
	struct wait_queue_entry *waiter = CONTAINER(first, struct wait_queue_entry, entry);
	struct poll_wqueues *call;
	struct task_struct *poller;
	__u64 fence = first == &queue->head ? 0 : fence_of_callback(callback);

	if (!fence)
		return;
	call = BPF_CORE_READ(waiter, private);
	poller = call ? BPF_CORE_READ(call, polling_task) : NULL;
	add_found(fence, (__u64)(poller ?: holder), WAITER_POLL, poller ? asleep_ns(poller) : 0);
	note_jobs(fence);
}

SEC("iter/task_file")
int find_polls(void *ctx)
{
	struct sync_file *sync;
	struct dma_buf *buffer;
	struct file *file;
	__u64 args[4] = {};

	bpf_probe_read_kernel(args, sizeof(args), ctx);
	file = (void *)args[3];
	sync = file ? BPF_CORE_READ(file, private_data) : NULL;
	buffer = (void *)sync;
	if (!is_address((__u64)sync) || BPF_CORE_READ(sync, file) != file) {
		if (!is_address((__u64)buffer) || BPF_CORE_READ(buffer, file) != file ||
		    BPF_CORE_READ(buffer, cb_in.poll) != &buffer->poll)
			return 0;
		try_poll((void *)args[1], &buffer->poll, (__u64)&buffer->cb_in);
		try_poll((void *)args[1], &buffer->poll, (__u64)&buffer->cb_out);
	} else if (fence_of_callback((__u64)&sync->cb) == (__u64)BPF_CORE_READ(sync, fence)) {
		try_poll((void *)args[1], &sync->wq, (__u64)&sync->cb);
	}
	return 0;
}
