/* fence_kernel.h: the members of kernel structs that the fence hooks read. */
#pragma once

#include "kernel.h"

struct list_head {
	struct list_head *next;
} RELOCATED;

struct kobject {
	const char *name;
} RELOCATED;

struct device {
	struct kobject kobj;
} RELOCATED;

struct file {
	void *private_data;
} RELOCATED;

struct delayed_work {
	int cpu;
} RELOCATED;

struct wait_queue_head {
	struct list_head head;
} RELOCATED;

enum dma_fence_flag_bits { DMA_FENCE_FLAG_SIGNALED_BIT };

struct dma_fence {
	__u64 context;
	__u64 seqno;
	unsigned long flags;
	int error;
} RELOCATED;

struct dma_fence_cb {
	struct list_head node;
} RELOCATED;

struct dma_fence_chain {
	struct dma_fence base;
	struct dma_fence *prev;
	struct dma_fence *fence;
} RELOCATED;

struct sync_file {
	struct file *file;
	struct dma_fence_cb cb;
} RELOCATED;

struct dma_buf_poll_cb_t {
	struct wait_queue_head *poll;
} RELOCATED;

struct dma_buf {
	struct wait_queue_head poll;
	struct dma_buf_poll_cb_t cb_in;
	struct dma_buf_poll_cb_t cb_out;
} RELOCATED;

struct syncobj_wait_entry {
	struct task_struct *task;
	struct dma_fence *fence;
	struct dma_fence_cb fence_cb;
} RELOCATED;

struct syncobj_eventfd_entry {
	struct list_head node;
	struct dma_fence *fence;
	struct dma_fence_cb fence_cb;
} RELOCATED;

struct drm_gpu_scheduler {
	struct delayed_work work_tdr; /* begins with its work */
	struct list_head pending_list;
	struct device *dev;
} RELOCATED;

struct drm_sched_fence {
	struct dma_fence finished;
} RELOCATED;

struct drm_sched_job {
	struct list_head list;
	struct drm_gpu_scheduler *sched;
	struct drm_sched_fence *s_fence;
	__u64 id; /* only while the scheduler's events name no device */
} RELOCATED;

typedef struct {
	__s64 counter;
} atomic64_t;

struct drm_vblank_crtc {
	atomic64_t count;
	__s64 time;
	int framedur_ns;
} RELOCATED;

struct drm_mode_config {
	int num_total_plane;
	int num_crtc;
} RELOCATED;

struct drm_device {
	struct device *dev;
	struct drm_vblank_crtc *vblank;
	unsigned int num_crtcs; /* 0 on a device without vblanks */
	struct drm_mode_config mode_config;
} RELOCATED;

struct drm_crtc {
	unsigned int index;
} RELOCATED;

struct drm_crtc_state {
	bool active;
	bool mode_changed : 1;
	bool active_changed : 1;
	bool async_flip;
	bool vrr_enabled;
	struct drm_pending_vblank_event *event;
} RELOCATED;

struct drm_plane_state {
	struct drm_crtc *crtc;
	struct dma_fence *fence;
} RELOCATED;

struct __drm_crtcs_state {
	struct drm_crtc_state *new_state;
} RELOCATED;

struct __drm_planes_state {
	struct drm_plane_state *new_state;
} RELOCATED;

/* One struct under two names: the second is that of recent kernels. */
struct drm_atomic_state {
	struct drm_device *dev;
	struct __drm_planes_state *planes;
	struct __drm_crtcs_state *crtcs;
} RELOCATED;

struct drm_atomic_commit {
	struct drm_device *dev;
	struct __drm_planes_state *planes;
	struct __drm_crtcs_state *crtcs;
} RELOCATED;

#define READ_STATE(state, member)                                             \
	(bpf_core_type_exists(struct drm_atomic_commit) ?                     \
		 BPF_CORE_READ((struct drm_atomic_commit *)(state), member) : \
		 BPF_CORE_READ((struct drm_atomic_state *)(state), member))

/* The running kernel's offsets and sizes, not those of the structs above. */
#define OFFSET(type, member) \
	__builtin_preserve_field_info(((type *)0)->member, BPF_FIELD_BYTE_OFFSET)
#define CONTAINER(address, type, member) ((type *)((__u64)(address)-OFFSET(type, member)))
#define ELEMENT(array, type, index) ((type *)((__u64)(array) + (index)*bpf_core_type_size(type)))
