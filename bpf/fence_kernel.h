/* fence_kernel.h: the members of kernel structs that the fence hooks read. */
#pragma once

#include "kernel.h"

#include "shared.h"

struct list_head {
	struct list_head *next;
} RELOCATED;

typedef struct {
	int counter;
} atomic_t;

struct refcount_struct {
	atomic_t refs;
} RELOCATED;

struct kref {
	struct refcount_struct refcount;
} RELOCATED;

struct rq {
	__u64 clock;
	__u64 clock_task;
} RELOCATED;

struct cfs_rq {
	struct rq *rq;
} RELOCATED;

struct sched_entity {
	__u64 exec_start;
	struct cfs_rq *cfs_rq;
} RELOCATED;

struct cpu_context {
	unsigned long sp;
} RELOCATED;

struct thread_struct {
	struct cpu_context cpu_context; /* arm64 */
	unsigned long sp; /* x86 */
} RELOCATED;

struct task_struct {
	unsigned int __state;
	struct sched_entity se;
	int pid;
	int tgid;
	char comm[16];
	struct thread_struct thread;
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

struct wait_queue_entry {
	void *private;
	struct list_head entry;
} RELOCATED;

struct poll_wqueues {
	struct task_struct *polling_task;
} RELOCATED;

enum dma_fence_flag_bits { DMA_FENCE_FLAG_SIGNALED_BIT, DMA_FENCE_FLAG_ENABLE_SIGNAL_BIT };

struct dma_fence_ops {
	const char *(*get_driver_name)(void);
	const char *(*get_timeline_name)(void);
} RELOCATED;

struct dma_fence {
	const struct dma_fence_ops *ops;
	struct list_head cb_list;
	struct kref refcount;
	__s64 timestamp;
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
	__u64 prev_seqno;
	struct dma_fence *fence;
} RELOCATED;

struct dma_fence_array {
	unsigned int num_fences;
	struct dma_fence **fences;
} RELOCATED;

struct sync_file {
	struct file *file;
	struct wait_queue_head wq;
	struct dma_fence *fence;
	struct dma_fence_cb cb;
} RELOCATED;

struct dma_buf_poll_cb_t {
	struct wait_queue_head *poll;
} RELOCATED;

struct dma_buf {
	struct file *file;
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
	long timeout;
	const char *name;
	struct device *dev;
} RELOCATED;

struct drm_sched_fence {
	struct dma_fence scheduled;
	struct dma_fence finished;
	struct drm_gpu_scheduler *sched;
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
	struct list_head connector_list;
} RELOCATED;

struct drm_device {
	struct device *dev;
	struct drm_vblank_crtc *vblank;
	unsigned int num_crtcs; /* 0 on a device without vblanks */
	struct drm_mode_config mode_config;
} RELOCATED;

struct drm_crtc {
	struct drm_device *dev;
	unsigned int index;
	struct drm_crtc_state *state;
} RELOCATED;

struct completion {
	unsigned int done;
} RELOCATED;

struct drm_crtc_commit {
	struct drm_crtc *crtc;
	struct completion flip_done;
} RELOCATED;

struct xarray {
	void *xa_head;
} RELOCATED;

struct xa_node {
	unsigned char shift;
	void *slots[];
} RELOCATED;

struct idr {
	struct xarray idr_rt;
} RELOCATED;

struct drm_syncobj {
	struct dma_fence *fence;
} RELOCATED;

/* It has one of the two tables. */
struct drm_file {
	struct xarray syncobj_xa;
	struct idr syncobj_idr;
	struct file *filp;
	struct list_head pending_event_list;
} RELOCATED;

struct drm_connector_state {
	struct drm_crtc *crtc;
} RELOCATED;

struct drm_connector {
	struct list_head head;
	char *name;
	struct drm_connector_state *state;
} RELOCATED;

struct drm_display_mode {
	int clock; /* in kHz */
	__u16 hdisplay;
	__u16 htotal;
	__u16 vdisplay;
	__u16 vtotal;
	__u32 flags;
} RELOCATED;

struct drm_event {
	__u32 type;
} RELOCATED;

struct drm_pending_event {
	struct completion *completion;
	struct drm_event *event;
	struct list_head pending_link;
} RELOCATED;

struct drm_pending_vblank_event {
	unsigned int pipe;
} RELOCATED;

struct dma_resv_list {
	__u32 num_fences;
	struct dma_fence *table[];
} RELOCATED;

struct dma_resv {
	struct dma_resv_list *fences;
} RELOCATED;

struct drm_gem_object {
	struct dma_resv *resv;
} RELOCATED;

struct drm_framebuffer {
	struct drm_gem_object *obj[4];
} RELOCATED;

enum drm_plane_type { DRM_PLANE_TYPE_CURSOR = 2 };

struct drm_plane {
	enum drm_plane_type type;
} RELOCATED;

struct drm_crtc_state {
	struct drm_crtc *crtc;
	struct drm_display_mode mode;
	bool connectors_changed : 1;
	bool active;
	bool mode_changed : 1;
	bool active_changed : 1;
	bool async_flip;
	bool vrr_enabled;
	struct drm_pending_vblank_event *event;
	struct drm_crtc_commit *commit;
} RELOCATED;

struct drm_plane_state {
	struct drm_plane *plane;
	struct drm_framebuffer *fb;
	struct drm_property_blob *fb_damage_clips;
	struct drm_crtc *crtc;
	struct dma_fence *fence;
} RELOCATED;

struct __drm_crtcs_state {
	struct drm_crtc_state *new_state;
} RELOCATED;

struct __drm_planes_state {
	struct drm_plane_state *old_state;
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
