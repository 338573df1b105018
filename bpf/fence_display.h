/* fence_display.h: the part of fence.bpf.c that follows commits to their flips. */
#pragma once

#define CONNECTOR_LIMIT 32
#define RESERVED_FENCE_LIMIT 8
/* From the uapi's drm.h and drm_mode.h, and dma-resv.c. */
#define DRM_EVENT_FLIP_COMPLETE 2
#define DRM_MODE_FLAG_INTERLACE 0x10
#define DMA_RESV_USAGE_WRITE 1
#define DMA_RESV_LIST_MASK 3ULL

static __always_inline void on_vblank(const __u64 *args)
{
	struct drm_device *drm = (void *)args[0];
	struct fence_record record = {};

	set_device(&record, BPF_CORE_READ(drm, dev));
	send(&record, RECORD_VBLANK_DEVICE, NO_NAME_BYTES);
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
		send(&record, RECORD_COMMIT_FAILED, NO_NAME_BYTES);
	}
	bpf_map_delete_elem(&open_commits, &thread);
}

/* Odd, so that it is never 0. */
static __always_inline __u32 next_commit_number(void)
{
	return __sync_fetch_and_add(&shared.last_commit, 2) + 1;
}

static __always_inline __u32 commit_flags(struct drm_crtc_state *crtc)
{
	__u32 flags = BPF_CORE_READ(crtc, active) ? 0 : COMMIT_BLANK;

	if (BPF_CORE_READ_BITFIELD_PROBED(crtc, mode_changed) ||
	    BPF_CORE_READ_BITFIELD_PROBED(crtc, active_changed) ||
	    BPF_CORE_READ_BITFIELD_PROBED(crtc, connectors_changed))
		flags |= COMMIT_MODESET;
	if (BPF_CORE_READ(crtc, vrr_enabled) || BPF_CORE_READ(crtc, async_flip))
		flags |= COMMIT_NO_FIXED_PERIOD;
	return flags;
}

static __always_inline struct drm_crtc_state *new_crtc_state(__u64 state, __u32 index)
{
	struct __drm_crtcs_state *entry =
		ELEMENT(READ_STATE(state, crtcs), struct __drm_crtcs_state, index);

	return BPF_CORE_READ(entry, new_state);
}

/* i915 of Linux 6.1 and NVIDIA wait for a buffer's writer without putting it in the plane. */
static __always_inline struct dma_fence *pending_writer(struct drm_plane_state *plane)
{
	struct dma_resv_list *list = BPF_CORE_READ(plane, fb, obj[0], resv, fences);
	__u32 count = list ? BPF_CORE_READ(list, num_fences) : 0;

	for (__u32 i = 0; i < RESERVED_FENCE_LIMIT && i < count; i++) {
		__u64 entry = word_at((__u64)list + OFFSET(struct dma_resv_list, table) + i * 8);
		struct dma_fence *fence = (void *)(entry & ~DMA_RESV_LIST_MASK);

		if (fence && (entry & DMA_RESV_LIST_MASK) <= DMA_RESV_USAGE_WRITE &&
		    !is_signaled(fence))
			return fence;
	}
	return NULL;
}

/*
 * The next four are global so that the verifier checks each once; inlined in their
 * loops, they take it minutes.
 */

/* The bit of the CRTC whose picture this plane changes; for a cursor, CRTC_LIMIT higher. */
__noinline int plane_change(__u64 state, __u32 index)
{
	struct __drm_planes_state *entry =
		ELEMENT(READ_STATE(state, planes), struct __drm_planes_state, index);
	struct drm_plane_state *new = BPF_CORE_READ(entry, new_state);
	struct drm_plane_state *old = BPF_CORE_READ(entry, old_state);
	struct drm_crtc *crtc = new ? BPF_CORE_READ(new, crtc) ?: BPF_CORE_READ(old, crtc) : NULL;
	__u32 bit;

	if (!crtc)
		return 0;
	bit = 1U << BPF_CORE_READ(crtc, index) % CRTC_LIMIT;
	if (BPF_CORE_READ(new, plane, type) == DRM_PLANE_TYPE_CURSOR)
		return bit << CRTC_LIMIT;
	if (BPF_CORE_READ(new, fb) != BPF_CORE_READ(old, fb) || BPF_CORE_READ(new, fb_damage_clips))
		return bit;
	return 0;
}

/* A modeset's connectors are not yet in place, so the commit after it tells. */
__noinline int send_screen(__u64 state, __u32 index)
{
	struct drm_crtc_state *crtc = new_crtc_state(state, index);
	struct drm_device *drm = READ_STATE(state, dev);
	struct list_head *node = &drm->mode_config.connector_list;
	struct fence_record record = { .crtc = index };
	__u32 round = shared.screen_round, *told;
	__u64 key, khz;

	if (!crtc)
		return 0;
	key = (__u64)BPF_CORE_READ(crtc, crtc);
	if (commit_flags(crtc) & (COMMIT_MODESET | COMMIT_BLANK)) {
		bpf_map_delete_elem(&told_screens, &key);
		return 0;
	}
	told = bpf_map_lookup_elem(&told_screens, &key);
	if (told && *told == round)
		return 0;
	bpf_map_update_elem(&told_screens, &key, &round, BPF_ANY);
	for (int i = 0; i < CONNECTOR_LIMIT; i++) {
		struct drm_connector *connector;

		node = BPF_CORE_READ(node, next);
		if (node == &drm->mode_config.connector_list)
			break;
		connector = CONTAINER(node, struct drm_connector, head);
		if ((__u64)BPF_CORE_READ(connector, state, crtc) == key) {
			bpf_probe_read_kernel_str(record.name, sizeof(record.name),
						  BPF_CORE_READ(connector, name));
			break;
		}
	}
	khz = (__u32)BPF_CORE_READ(crtc, mode.clock);
	if (BPF_CORE_READ(crtc, mode.flags) & DRM_MODE_FLAG_INTERLACE)
		khz *= 2;
	if (khz)
		record.period_ns = 1000000ULL * BPF_CORE_READ(crtc, mode.htotal) *
				   BPF_CORE_READ(crtc, mode.vtotal) / khz;
	record.context = BPF_CORE_READ(crtc, mode.hdisplay);
	record.seqno = BPF_CORE_READ(crtc, mode.vdisplay);
	set_device(&record, BPF_CORE_READ(drm, dev));
	send(&record, RECORD_SCREEN, sizeof(record));
	return 0;
}

/* A legacy cursor update has no event, and is no frame. */
__noinline int send_crtc(__u64 state, __u32 index, __u32 commit, __u64 age_ns, __u32 changes)
{
	struct drm_crtc_state *crtc = new_crtc_state(state, index);
	__u64 event = crtc ? (__u64)BPF_CORE_READ(crtc, event) : 0;
	struct fence_record record = { .commit = commit, .crtc = index, .value = age_ns };
	struct drm_device *drm = READ_STATE(state, dev);
	struct awaited_flip flip = { commit, index };

	if (!event)
		return 0;
	record.flags = commit_flags(crtc);
	if ((changes >> index & (1U << CRTC_LIMIT | 1)) == 1U << CRTC_LIMIT)
		record.flags |= COMMIT_CURSOR;
	set_device(&record, BPF_CORE_READ(drm, dev));
	bpf_map_update_elem(&awaited_flips, &event, &flip, BPF_ANY);
	send(&record, RECORD_COMMIT, NO_NAME_BYTES);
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
	struct fence_pending *awaited;

	if (plane && !fence && BPF_CORE_READ(plane, fb) != BPF_CORE_READ(entry, old_state, fb))
		fence = pending_writer(plane);
	if (!fence)
		return 0;
	awaited = wait_begins(fence, WAITER_COMMIT);
	if (awaited)
		awaited->vital = true;
	record.crtc = BPF_CORE_READ(plane, crtc, index);
	record.value = is_signaled(fence);
	set_fence(&record, fence);
	set_device(&record, BPF_CORE_READ(drm, dev));
	send(&record, RECORD_IN_FENCE, NO_NAME_BYTES);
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
	__u32 number = next_commit_number();
	int crtcs = BPF_CORE_READ(drm, mode_config.num_crtc);
	int planes = BPF_CORE_READ(drm, mode_config.num_total_plane);
	__u64 begin_ns = commit ? commit->begin_ns : bpf_ktime_get_boot_ns();
	__u32 changes = 0;

	if (commit)
		commit->number = number;
	for (int i = 0; i < PLANE_LIMIT && i < planes; i++)
		changes |= plane_change(args[0], i);
	for (int i = 0; i < CRTC_LIMIT && i < crtcs; i++) {
		send_screen(args[0], i);
		send_crtc(args[0], i, number, bpf_ktime_get_boot_ns() - begin_ns, changes);
	}
	/* Read anew, or the verifier would follow this loop for each way out of the first. */
	planes = BPF_CORE_READ(drm, mode_config.num_total_plane);
	for (int i = 0; i < PLANE_LIMIT && i < planes; i++)
		send_in_fence(args[0], i, number);
}

static __always_inline bool take_commit(struct fence_record *record, __u64 event)
{
	struct awaited_flip *flip = bpf_map_lookup_elem(&awaited_flips, &event);

	if (!flip)
		return false;
	record->commit = flip->commit;
	record->crtc = flip->crtc;
	bpf_map_delete_elem(&awaited_flips, &event);
	return true;
}

/* amdgpu ends a commit that flips nothing this way, as when it switches a screen off. */
static __always_inline void on_plain_event(const __u64 *args)
{
	struct fence_record record = {};

	if (take_commit(&record, args[1]))
		send(&record, RECORD_COMMIT_DONE, NO_NAME_BYTES);
}

/*
 * A driver that is not atomic flips with no commit: number 0. An event that the
 * kernel made for itself carries no vblank, so the counter is read.
 */
static __always_inline void on_send_event(const __u64 *args)
{
	struct drm_device *drm = (void *)args[0];
	struct fence_record record = {};

	if (!take_commit(&record, args[1])) {
		if (BPF_CORE_READ((struct drm_pending_event *)args[1], event, type) !=
		    DRM_EVENT_FLIP_COMPLETE)
			return;
		record.crtc = BPF_CORE_READ((struct drm_pending_vblank_event *)args[1], pipe);
	}
	if (record.crtc < BPF_CORE_READ(drm, num_crtcs)) {
		struct drm_vblank_crtc *vblank =
			ELEMENT(BPF_CORE_READ(drm, vblank), struct drm_vblank_crtc, record.crtc);
		__s64 age_ns = bpf_ktime_get_ns() - args[2];

		record.seq = BPF_CORE_READ(vblank, count.counter);
		record.period_ns = BPF_CORE_READ(vblank, framedur_ns);
		record.value = args[2] && age_ns > 0 ? age_ns : 0;
	}
	set_device(&record, BPF_CORE_READ(drm, dev));
	send(&record, RECORD_FLIP, NO_NAME_BYTES);
}

ON_ENTRY(vblank, drm_handle_vblank, 1, on_vblank)
ON_ENTRY(commit, drm_atomic_commit, 1, on_commit_begin)
ON_EXIT(commit_end, drm_atomic_commit, 1, on_commit_end)
ON_ENTRY(nonblocking, drm_atomic_nonblocking_commit, 1, on_commit_begin)
ON_EXIT(nonblocking_end, drm_atomic_nonblocking_commit, 1, on_commit_end)
ON_ENTRY(swap, drm_atomic_helper_swap_state, 1, on_swap)
ON_ENTRY(flip, drm_send_event_timestamp_locked, 3, on_send_event)
ON_ENTRY(commit_done, drm_send_event_locked, 2, on_plain_event)
