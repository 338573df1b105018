/*
 * fence_search_drm.h: the part of the search that goes through open DRM files, for what
 * leaves no trace in a thread: flips that are due, and the eventfds and jobs of syncobjs.
 */
#pragma once

#define EVENT_LIMIT 32
#define SYNCOBJ_LIMIT 16384
/* From xarray.h. */
#define XA_NODE_TAG 2
#define XA_CHUNK_SIZE 64
#define XA_DEPTH_LIMIT 3

struct syncobj_search {
	__u64 head;
	__u64 task;
};

/*
 * Only the event of a commit that is in its CRTC's state will surely be sent. It may be on
 * its way out right now, so it is told of only when a second search meets it again.
 */
__noinline int find_flip(__u64 event, __u64 holder)
{
	struct completion *done = BPF_CORE_READ((struct drm_pending_event *)event, completion);
	struct drm_crtc_commit *commit = CONTAINER(done, struct drm_crtc_commit, flip_done);
	struct awaited_flip *flip = bpf_map_lookup_elem(&awaited_flips, &event);
	struct drm_crtc *crtc = BPF_CORE_READ(commit, crtc);
	struct task_struct *task = (void *)holder;
	struct fence_record record = {};

	if (!done || BPF_CORE_READ(crtc, state, commit) != commit)
		return 0;
	if (!flip) {
		struct awaited_flip fresh = { next_commit_number(), BPF_CORE_READ(crtc, index),
					      shared.searches + 1 };

		bpf_map_update_elem(&awaited_flips, &event, &fresh, BPF_NOEXIST);
		shared.found = true;
		return 0;
	}
	if (!flip->found || flip->found > shared.searches)
		return 0;
	flip->found = 0;
	record.commit = flip->commit;
	record.crtc = flip->crtc;
	record.flags = commit_flags(BPF_CORE_READ(crtc, state)) | COMMIT_FOUND;
	record.tid = BPF_CORE_READ(task, pid);
	record.tgid = BPF_CORE_READ(task, tgid);
	BPF_CORE_READ_STR_INTO(&record.comm, task, comm);
	set_device(&record, BPF_CORE_READ(crtc, dev, dev));
	send(&record, RECORD_COMMIT, NO_NAME_BYTES);
	return 0;
}

__noinline int has_eventfd(__u64 address)
{
	__u64 head = address + OFFSET(struct dma_fence, cb_list), node = head;
	bool found = false;

	if (!is_awaited_fence((void *)address))
		return 0;
	for (int i = 0; !found && i < CALLBACK_LIMIT && (node = word_at(node)) != head; i++)
		found = is_eventfd_wait((void *)address, node);
	return found;
}

/* A node's entry, unlike an object's, is tagged. */
static __always_inline __u64 xarray_at(__u64 entry, __u32 index)
{
	for (int depth = 0; depth < XA_DEPTH_LIMIT && entry % 4 == XA_NODE_TAG; depth++) {
		struct xa_node *node = (void *)(entry - XA_NODE_TAG);
		__u64 slot = (index >> BPF_CORE_READ(node, shift)) % XA_CHUNK_SIZE;

		entry = word_at((__u64)node + OFFSET(struct xa_node, slots) + slot * sizeof(entry));
	}
	return is_address(entry) ? entry : 0;
}

/* The syncobj's holder stands in for whoever polls an eventfd. */
__noinline int search_timeline(__u64 fence, __u64 holder)
{
	if (!fence || is_signaled((void *)fence))
		return 0;
	for (int i = 0; i < LINK_LIMIT && is_address(fence); i++) {
		if (has_eventfd(fence))
			add_found(fence, holder, WAITER_SYNCOBJ, 0);
		note_jobs(fence);
		if (!is_link(fence))
			break;
		fence = (__u64)BPF_CORE_READ((struct dma_fence_chain *)fence, prev);
	}
	return 0;
}

static long try_syncobj(__u32 index, struct syncobj_search *search)
{
	struct drm_syncobj *syncobj = (void *)xarray_at(search->head, index);

	if (syncobj)
		search_timeline((__u64)BPF_CORE_READ(syncobj, fence), search->task);
	return 0;
}

static __always_inline void search_syncobjs(struct drm_file *drm, __u64 task)
{
	struct syncobj_search search = { .task = task };
	struct xa_node *top;
	__u64 count = 1;

	if (bpf_core_field_exists(drm->syncobj_xa))
		search.head = (__u64)BPF_CORE_READ(drm, syncobj_xa.xa_head);
	else
		search.head = (__u64)BPF_CORE_READ(drm, syncobj_idr.idr_rt.xa_head);
	top = (void *)(search.head - XA_NODE_TAG);
	if (search.head % 4 == XA_NODE_TAG)
		count = (__u64)XA_CHUNK_SIZE << BPF_CORE_READ(top, shift);
	bpf_loop(count < SYNCOBJ_LIMIT ? count : SYNCOBJ_LIMIT, try_syncobj, &search, 0);
}

SEC("iter/task_file")
int find_in_drm(void *ctx)
{
	struct drm_file *drm;
	struct file *file;
	__u64 args[4] = {}, head, node;

	if (!bpf_core_type_exists(struct drm_file))
		return 0;
	bpf_probe_read_kernel(args, sizeof(args), ctx);
	file = (void *)args[3];
	drm = file ? BPF_CORE_READ(file, private_data) : NULL;
	if (!is_address((__u64)drm) || BPF_CORE_READ(drm, filp) != file)
		return 0;
	search_syncobjs(drm, args[1]);
	node = head = (__u64)drm + OFFSET(struct drm_file, pending_event_list);
	for (int i = 0; i < EVENT_LIMIT && (node = word_at(node)) != head; i++)
		find_flip((__u64)CONTAINER(node, struct drm_pending_event, pending_link), args[1]);
	return 0;
}
