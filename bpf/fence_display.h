/* fence_display.h: the part of fence.bpf.c that follows commits to their flips. */
#pragma once

static __always_inline void on_vblank(const __u64 *args)
{
	struct drm_device *drm = (void *)args[0];
	struct fence_record record = {};

	set_device(&record, BPF_CORE_READ(drm, dev));
	send(&record, RECORD_VBLANK_DEVICE, sizeof(record));
}

static __always_inline void on_commit_begin(const __u64 *args)
{
	struct open_commit commit = { .begin_ns = bpf_ktime_get_boot_ns() };
	__u64 thread = bpf_get_current_pid_tgid();

	bpf_map_update_elem(&open_commits, &thread, &commit, BPF_ANY);
}

/* A commit can still fail after the swap has begun, if a signal interrupts it. */
static __always_inline void on_commit_end(int result)
{
	__u64 thread = bpf_get_current_pid_tgid();
	struct open_commit *commit = bpf_map_lookup_elem(&open_commits, &thread);
	struct fence_record record = {};

	if (commit && commit->number && result < 0) {
		record.commit = commit->number;
		send(&record, RECORD_COMMIT_FAILED, sizeof(record));
	}
	bpf_map_delete_elem(&open_commits, &thread);
}

static __always_inline __u32 commit_flags(struct drm_crtc_state *crtc)
{
	__u32 flags = BPF_CORE_READ(crtc, active) ? 0 : COMMIT_BLANK;

	if (BPF_CORE_READ_BITFIELD_PROBED(crtc, mode_changed) ||
	    BPF_CORE_READ_BITFIELD_PROBED(crtc, active_changed))
		flags |= COMMIT_MODESET;
	if (BPF_CORE_READ(crtc, vrr_enabled) || BPF_CORE_READ(crtc, async_flip))
		flags |= COMMIT_NO_FIXED_PERIOD;
	return flags;
}

/*
 * These two are global so that the verifier checks each once; inlined in their
 * loops, they take it minutes.
 */

/* A legacy cursor update has no event, and is no frame. */
__noinline int send_crtc(__u64 state, __u32 index, __u32 commit, __u64 age_ns)
{
	struct __drm_crtcs_state *entry =
		ELEMENT(READ_STATE(state, crtcs), struct __drm_crtcs_state, index);
	struct drm_crtc_state *crtc = BPF_CORE_READ(entry, new_state);
	__u64 event = crtc ? (__u64)BPF_CORE_READ(crtc, event) : 0;
	struct fence_record record = { .commit = commit, .crtc = index, .value = age_ns };
	struct drm_device *drm = READ_STATE(state, dev);
	struct awaited_flip flip = { commit, index };

	if (!event)
		return 0;
	record.flags = commit_flags(crtc);
	set_device(&record, BPF_CORE_READ(drm, dev));
	bpf_map_update_elem(&awaited_flips, &event, &flip, BPF_ANY);
	send(&record, RECORD_COMMIT, sizeof(record));
	return 0;
}

__noinline int send_in_fence(__u64 state, __u32 index, __u32 commit)
{
	struct __drm_planes_state *entry =
		ELEMENT(READ_STATE(state, planes), struct __drm_planes_state, index);
	struct drm_plane_state *plane = BPF_CORE_READ(entry, new_state);
	struct dma_fence *fence = plane ? BPF_CORE_READ(plane, fence) : NULL;
	struct fence_record record = { .commit = commit };
	struct drm_device *drm = READ_STATE(state, dev);

	if (!fence)
		return 0;
	record.crtc = BPF_CORE_READ(plane, crtc, index);
	record.value = is_signaled(fence);
	set_fence(&record, fence);
	set_device(&record, BPF_CORE_READ(drm, dev));
	send(&record, RECORD_IN_FENCE, sizeof(record));
	return 0;
}

/*
 * Every driver swaps the state in once a commit has passed its checks, so tests
 * and refusals never get here. By now implicit fences are in the planes too.
 */
static __always_inline void on_swap(const __u64 *args)
{
	struct drm_device *drm = READ_STATE(args[0], dev);
	__u64 thread = bpf_get_current_pid_tgid();
	struct open_commit *commit = bpf_map_lookup_elem(&open_commits, &thread);
	/* Odd, so that it is never 0. */
	__u32 number = __sync_fetch_and_add(&shared.last_commit, 2) + 1;
	int crtcs = BPF_CORE_READ(drm, mode_config.num_crtc);
	int planes = BPF_CORE_READ(drm, mode_config.num_total_plane);
	__u64 begin_ns = commit ? commit->begin_ns : bpf_ktime_get_boot_ns();

	if (commit)
		commit->number = number;
	for (int i = 0; i < CRTC_LIMIT && i < crtcs; i++)
		send_crtc(args[0], i, number, bpf_ktime_get_boot_ns() - begin_ns);
	for (int i = 0; i < PLANE_LIMIT && i < planes; i++)
		send_in_fence(args[0], i, number);
}

/* An event that the kernel made for itself carries no vblank, so the counter is read. */
static __always_inline void on_send_event(const __u64 *args)
{
	struct awaited_flip *flip = bpf_map_lookup_elem(&awaited_flips, &args[1]);
	struct drm_device *drm = (void *)args[0];
	struct fence_record record = {};

	if (!flip)
		return;
	record.commit = flip->commit;
	record.crtc = flip->crtc;
	bpf_map_delete_elem(&awaited_flips, &args[1]);
	if (record.crtc < BPF_CORE_READ(drm, num_crtcs)) {
		struct drm_vblank_crtc *vblank =
			ELEMENT(BPF_CORE_READ(drm, vblank), struct drm_vblank_crtc, record.crtc);
		__s64 age_ns = bpf_ktime_get_ns() - args[2];

		record.seq = BPF_CORE_READ(vblank, count.counter);
		record.period_ns = BPF_CORE_READ(vblank, framedur_ns);
		record.value = args[2] && age_ns > 0 ? age_ns : 0;
	}
	set_device(&record, BPF_CORE_READ(drm, dev));
	send(&record, RECORD_FLIP, sizeof(record));
}

ON_ENTRY(vblank, drm_handle_vblank, 1, on_vblank)
ON_ENTRY(commit, drm_atomic_commit, 1, on_commit_begin)
ON_EXIT(commit_end, drm_atomic_commit, 1, on_commit_end)
ON_ENTRY(nonblocking, drm_atomic_nonblocking_commit, 1, on_commit_begin)
ON_EXIT(nonblocking_end, drm_atomic_nonblocking_commit, 1, on_commit_end)
ON_ENTRY(swap, drm_atomic_helper_swap_state, 1, on_swap)
ON_ENTRY(flip, drm_send_event_timestamp_locked, 3, on_send_event)
