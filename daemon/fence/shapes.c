/* shapes.c: how each event looks, in every generation that is still in use. */
#include "fence/shapes.h"

/* clang-format off */
#define FENCE_TEXT "driver=%s timeline=%s context=%u seqno=%u"
#define FENCE_FIELDS \
	{ "driver", SLOT_DRIVER }, { "timeline", SLOT_TIMELINE }, \
	{ "context", SLOT_CONTEXT }, { "seqno", SLOT_SEQNO }
/* Up to 4.9 the system and its events had no "dma_". */
#define FENCE_EVENT(name, kind) \
	{ "dma_fence", "dma_fence_" name, kind, FENCE_TEXT, { FENCE_FIELDS } }, \
	{ "fence", "fence_" name, kind, FENCE_TEXT, { FENCE_FIELDS } }
#define DEPENDENCY_EVENT(name) \
	{ "dma_fence", name, EVENT_USED_AS_DEPENDENCY, FENCE_TEXT " reason=%s", \
	  { FENCE_FIELDS, { "reason", SLOT_REASON } } }

#define JOB_FIELDS { "fence_context", SLOT_CONTEXT }, { "fence_seqno", SLOT_SEQNO }
#define SCHED_EVENT(name, kind) \
	{ "gpu_scheduler", name, kind, \
	  "dev=%s, fence=%u:%u, ring=%s, job count:%u, hw job count:%d, client_id:%u", \
	  { { "dev", SLOT_DEVICE }, JOB_FIELDS, { "name", SLOT_TIMELINE }, \
	    { "job_count", NO_SLOT }, { "hw_job_count", NO_SLOT }, { "client_id", NO_SLOT } } }
#define SCHED_DEPENDS(name, words) \
	{ "gpu_scheduler", name, EVENT_SCHED_DEPENDS, "fence=%u:%u " words " fence=%u:%u", \
	  { JOB_FIELDS, { "ctx", SLOT_OTHER_CONTEXT }, { "seqno", SLOT_OTHER_SEQNO } } }
#define OLD_SCHED_EVENT(name, kind) \
	{ "gpu_scheduler", name, kind, \
	  "entity=%x, id=%u, fence=%x, ring=%s, job count:%u, hw job count:%d", \
	  { { "entity", NO_SLOT }, { "id", SLOT_JOB_NUMBER }, { "fence", SLOT_HANDLE }, \
	    { "name", SLOT_TIMELINE }, { "job_count", NO_SLOT }, { "hw_job_count", NO_SLOT } } }

/* The timeline is the ring's name; ring_name was once an address. */
#define AMDGPU_FIELDS \
	{ "timeline", SLOT_TIMELINE }, { "context", SLOT_CONTEXT }, { "seqno", SLOT_SEQNO }
#define AMDGPU_OLD "sched_job=%u, timeline=%s, context=%u, seqno=%u, ring_name=%*, num_ibs=%u"
#define AMDGPU_NEW "timeline=%s, fence=%u:%u, ring_name=%*, num_ibs=%u"
#define AMDGPU_EVENT(name, kind, tail, ...) \
	{ "amdgpu", name, kind, AMDGPU_OLD tail, \
	  { { "sched_job_id", NO_SLOT }, AMDGPU_FIELDS, { "num_ibs", NO_SLOT }, __VA_ARGS__ } }, \
	{ "amdgpu", name, kind, AMDGPU_NEW tail, \
	  { AMDGPU_FIELDS, { "num_ibs", NO_SLOT }, __VA_ARGS__ } }

#define I915_FENCE { "ctx", SLOT_CONTEXT }, { "seqno", SLOT_SEQNO }
#define I915_EVENT(name, kind, tail, ...) \
	{ "i915", name, kind, "dev=%u, engine=%u:%u, %*ctx=%u, seqno=%u" tail, \
	  { { "dev", SLOT_MINOR }, { "class", SLOT_ENGINE_CLASS }, { "instance", SLOT_ENGINE }, \
	    I915_FENCE, __VA_ARGS__ } }, \
	{ "i915", name, kind, "dev=%u, %*ring=%u, ctx=%u, seqno=%u" tail, \
	  { { "dev", SLOT_MINOR }, { "ring", SLOT_ENGINE }, I915_FENCE, __VA_ARGS__ } }

#define VBLANK_FIELDS { "crtc", SLOT_CRTC }, { "seq", SLOT_SEQ }
#define VBLANK_EVENT(name, kind) \
	{ "drm", name, kind, "file=%x, crtc=%d, seq=%u", \
	  { { "file", SLOT_HANDLE }, VBLANK_FIELDS } }, \
	{ "drm", name, kind, "pid=%d, crtc=%d, seq=%u", { { "pid", SLOT_HANDLE }, VBLANK_FIELDS } }

#define OUR_FENCE { "context", SLOT_CONTEXT }, { "seqno", SLOT_SEQNO }
#define OUR_PART { "part_context", SLOT_OTHER_CONTEXT }, { "part_seqno", SLOT_OTHER_SEQNO }
#define OUR_COMMIT { "commit", SLOT_HANDLE }, { "crtc", SLOT_CRTC }
#define OUR_DEVICE { "dev", SLOT_DEVICE }
#define OURS(name, kind, pattern, ...) \
	{ "hyptraced", "hyptraced_" name, kind, pattern, { __VA_ARGS__ }, SHAPE_MADE_UP }
#define OUR_PENDING(tail, ...) \
	OURS("fence_pending", EVENT_PENDING, \
	     "fence=%u:%u by=%{poll|syncobj|wait|commit|nobody} age_ns=%u timeout_ns=%u" tail, \
	     OUR_FENCE, { "by", SLOT_HANDLE }, { "age_ns", SLOT_VALUE }, \
	     { "timeout_ns", SLOT_PERIOD }, __VA_ARGS__)

const struct event_shape fence_shapes[] = {
	FENCE_EVENT("init", EVENT_INIT),
	FENCE_EVENT("emit", EVENT_EMIT),
	FENCE_EVENT("enable_signal", EVENT_ENABLE_SIGNAL),
	FENCE_EVENT("signaled", EVENT_SIGNALED),
	FENCE_EVENT("destroy", EVENT_DESTROY),
	FENCE_EVENT("wait_start", EVENT_WAIT_START),
	FENCE_EVENT("wait_end", EVENT_WAIT_END),

	/* From 6.17. */
	SCHED_EVENT("drm_sched_job_queue", EVENT_SCHED_QUEUE),
	SCHED_EVENT("drm_sched_job_run", EVENT_SCHED_RUN),
	{ "gpu_scheduler", "drm_sched_job_done", EVENT_SCHED_DONE, "fence=%u:%u signaled",
	  { JOB_FIELDS } },
	SCHED_DEPENDS("drm_sched_job_add_dep", "depends on"),
	SCHED_DEPENDS("drm_sched_job_unschedulable", "depends on unsignalled"),

	OLD_SCHED_EVENT("drm_sched_job", EVENT_OLD_SCHED_QUEUE),
	OLD_SCHED_EVENT("drm_run_job", EVENT_SCHED_RUN),
	{ "gpu_scheduler", "drm_sched_process_job", EVENT_SCHED_DONE, "fence=%x signaled",
	  { { "fence", SLOT_HANDLE } } },
	{ "gpu_scheduler", "drm_sched_job_wait_dep", EVENT_SCHED_DEPENDS,
	  "job ring=%s, id=%u, depends fence=%x, context=%u, seq=%u",
	  { { "name", SLOT_TIMELINE }, { "id", SLOT_JOB_NUMBER }, { "fence", NO_SLOT },
	    { "ctx", SLOT_OTHER_CONTEXT }, { "seqno", SLOT_OTHER_SEQNO } } },

	AMDGPU_EVENT("amdgpu_cs_ioctl", EVENT_AMDGPU_QUEUE, "", { 0 }),
	AMDGPU_EVENT("amdgpu_sched_run_job", EVENT_AMDGPU_RUN_ON_DEVICE, ", dev=%s",
		     { "dname", SLOT_DEVICE }),
	AMDGPU_EVENT("amdgpu_sched_run_job", EVENT_AMDGPU_RUN, "", { 0 }),

	I915_EVENT("i915_request_add", EVENT_I915_ADD, "%*", { 0 }),
	I915_EVENT("i915_request_in", EVENT_I915_IN, "%*", { 0 }),
	I915_EVENT("i915_request_out", EVENT_I915_OUT, ", %*completed?=%u",
		   { "completed", SLOT_VALUE }),
	I915_EVENT("i915_request_retire", EVENT_I915_RETIRE, "%*", { 0 }),
	I915_EVENT("i915_request_wait_begin", EVENT_I915_WAIT_BEGIN, "%*", { 0 }),
	I915_EVENT("i915_request_wait_end", EVENT_I915_WAIT_END, "%*", { 0 }),

	{ "drm", "drm_vblank_event", EVENT_VBLANK, "crtc=%d, seq=%u, time=%d, high-prec=%{false|true}",
	  { VBLANK_FIELDS, { "time", SLOT_VALUE }, { "high_prec", SLOT_FLAGS } } },
	{ "drm", "drm_vblank_event", EVENT_VBLANK, "crtc=%d, seq=%u", { VBLANK_FIELDS } },
	VBLANK_EVENT("drm_vblank_event_queued", EVENT_VBLANK_QUEUED),
	VBLANK_EVENT("drm_vblank_event_delivered", EVENT_VBLANK_DELIVERED),

	DEPENDENCY_EVENT("dma_fence_used_as_dependency"),
	DEPENDENCY_EVENT("dma_fence_sync_to"),
	{ "drm", "drm_mode_atomic_commit", EVENT_ATOMIC_COMMIT,
	  "file=%x, pid=%d, flags=%x, crtcs={%l}",
	  { { "file", NO_SLOT }, { NULL, NO_SLOT }, { "flags", SLOT_FLAGS },
	    { "crtcs", SLOT_VALUE } } },
	{ "amdgpu", "amdgpu_cs_start", EVENT_CS_START, "context=%u", { { "ctx_id", NO_SLOT } } },
	{ "amdgpu", "amdgpu_bo_fill", EVENT_BO_FILL, "bo=%x, size=%d, value=%x",
	  { { "bo", NO_SLOT }, { "bo_size", SLOT_VALUE }, { "value", NO_SLOT } } },
	{ "amdgpu", "amdgpu_bo_fill", EVENT_BO_FILL, "bo=%x, size=%d, value=%x",
	  { { "bo", NO_SLOT }, { "size", SLOT_VALUE }, { "value", NO_SLOT } } },

	OURS("fence_error", EVENT_ERROR, "fence=%u:%u errno=%u", OUR_FENCE, { "errno", SLOT_VALUE }),
	OURS("fence_abandoned", EVENT_ABANDONED, "fence=%u:%u", OUR_FENCE),
	OURS("array_member", EVENT_MEMBER, "fence=%u:%u member=%u:%u", OUR_FENCE, OUR_PART),
	OURS("chain_link", EVENT_LINK, "fence=%u:%u needs=%u:%u", OUR_FENCE, OUR_PART),
	OURS("fence_wait", EVENT_CALLBACK_ADDED, "fence=%u:%u by=%{poll|syncobj}", OUR_FENCE,
	     { "by", SLOT_VALUE }),
	OURS("fence_wait_over", EVENT_CALLBACK_REMOVED, "fence=%u:%u by=%{poll|syncobj}", OUR_FENCE,
	     { "by", SLOT_VALUE }),
	OURS("job_device", EVENT_JOB_DEVICE, "fence=%u:%u dev=%s", OUR_FENCE, OUR_DEVICE),
	OURS("job_limit", EVENT_JOB_LIMIT, "fence=%u:%u timeout_ns=%u", OUR_FENCE,
	     { "timeout_ns", SLOT_PERIOD }),
	OURS("job_timeout", EVENT_JOB_TIMEOUT, "fence=%u:%u ring=%s dev=%s", OUR_FENCE,
	     { "ring", SLOT_TIMELINE }, OUR_DEVICE),
	OURS("job_timeout", EVENT_JOB_TIMEOUT, "fence=%u:%u", OUR_FENCE),
	OURS("fence_signal", EVENT_VITAL_SIGNAL, "fence=%u:%u errno=%u", OUR_FENCE,
	     { "errno", SLOT_VALUE }),
	OURS("vblank_device", EVENT_VBLANK_DEVICE, "dev=%s", OUR_DEVICE),
	OURS("commit", EVENT_COMMIT, "commit=%u crtc=%u flags=%x age_ns=%u dev=%s", OUR_COMMIT,
	     { "flags", SLOT_FLAGS }, { "age_ns", SLOT_VALUE }, OUR_DEVICE),
	OURS("commit_failed", EVENT_COMMIT_FAILED, "commit=%u", { "commit", SLOT_HANDLE }),
	OURS("commit_done", EVENT_COMMIT_DONE, "commit=%u", { "commit", SLOT_HANDLE }),
	OURS("screen", EVENT_SCREEN, "crtc=%u width=%u height=%u period_ns=%u connector=%s dev=%s",
	     { "crtc", SLOT_CRTC }, { "width", SLOT_CONTEXT }, { "height", SLOT_SEQNO },
	     { "period_ns", SLOT_PERIOD }, { "connector", SLOT_REASON }, OUR_DEVICE),
	OURS("in_fence", EVENT_IN_FENCE, "commit=%u crtc=%u fence=%u:%u signaled=%u dev=%s",
	     OUR_COMMIT, OUR_FENCE, { "signaled", SLOT_VALUE }, OUR_DEVICE),
	OURS("flip", EVENT_FLIP, "commit=%u crtc=%u seq=%u age_ns=%u period_ns=%u dev=%s",
	     OUR_COMMIT, { "seq", SLOT_SEQ }, { "age_ns", SLOT_VALUE },
	     { "period_ns", SLOT_PERIOD }, OUR_DEVICE),
	OURS("process", EVENT_PROCESS, "pid=%u name=%s", { "pid", SLOT_VALUE },
	     { "name", SLOT_REASON }),
	OUR_PENDING(" found=%u", { "found", SLOT_FLAGS }),
	OUR_PENDING("", { 0 }),
	OURS("fences_checked", EVENT_CHECKED, "untracked=%u", { "untracked", SLOT_VALUE }),
	OURS("fence_sources", EVENT_SOURCES, "on=%x", { "on", SLOT_VALUE }),
	{ 0 },
};
/* clang-format on */

const struct event_shape *fence_shape(enum fence_event kind)
{
	const struct event_shape *shape = fence_shapes;

	while (shape->name && shape->kind != (int)kind)
		shape++;
	return shape;
}
