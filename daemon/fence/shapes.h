/* shapes.h: the trace events of this domain, and the fact that each one states. */
#pragma once

#include "fence/model.h"
#include "kernel/event.h"

enum fence_event {
	/* The kernel's own. */
	EVENT_INIT,
	EVENT_EMIT,
	EVENT_ENABLE_SIGNAL,
	EVENT_SIGNALED,
	EVENT_DESTROY,
	EVENT_WAIT_START,
	EVENT_WAIT_END,
	EVENT_SCHED_QUEUE,
	EVENT_SCHED_RUN,
	EVENT_SCHED_DONE,
	EVENT_SCHED_DEPENDS,
	EVENT_OLD_SCHED_QUEUE,
	EVENT_AMDGPU_QUEUE,
	EVENT_AMDGPU_RUN,
	EVENT_AMDGPU_RUN_ON_DEVICE,
	EVENT_I915_ADD,
	EVENT_I915_IN,
	EVENT_I915_OUT,
	EVENT_I915_RETIRE,
	EVENT_I915_WAIT_BEGIN,
	EVENT_I915_WAIT_END,
	EVENT_VBLANK,
	EVENT_VBLANK_QUEUED,
	EVENT_VBLANK_DELIVERED,
	/* Proposed for it. */
	EVENT_USED_AS_DEPENDENCY,
	EVENT_ATOMIC_COMMIT,
	EVENT_CS_START,
	EVENT_BO_FILL,
	/* Ours: first the BPF records, in the order of enum fence_record_kind. */
	EVENT_ERROR,
	EVENT_ABANDONED,
	EVENT_MEMBER,
	EVENT_LINK,
	EVENT_CALLBACK_ADDED,
	EVENT_CALLBACK_REMOVED,
	EVENT_JOB_DEVICE,
	EVENT_JOB_LIMIT,
	EVENT_JOB_TIMEOUT,
	EVENT_VITAL_SIGNAL,
	EVENT_VBLANK_DEVICE,
	EVENT_COMMIT,
	EVENT_COMMIT_FAILED,
	EVENT_COMMIT_DONE,
	EVENT_SCREEN,
	EVENT_IN_FENCE,
	EVENT_FLIP,
	EVENT_PROCESS,
	EVENT_PENDING,
	EVENT_CHECKED,
	EVENT_SOURCES,
	EVENT_KIND_COUNT,
};

enum fence_slot {
	SLOT_CONTEXT,
	SLOT_SEQNO,
	SLOT_OTHER_CONTEXT,
	SLOT_OTHER_SEQNO,
	SLOT_VALUE,
	SLOT_HANDLE,
	SLOT_JOB_NUMBER,
	SLOT_CRTC,
	SLOT_SEQ,
	SLOT_PERIOD,
	SLOT_FLAGS,
	SLOT_DRIVER,
	SLOT_TIMELINE,
	SLOT_DEVICE,
	SLOT_REASON,
	/* i915 numbers its engines, where others name their rings. */
	SLOT_ENGINE_CLASS = SLOT_CRTC,
	SLOT_ENGINE = SLOT_SEQ,
	SLOT_MINOR = SLOT_PERIOD,
};

extern const struct event_shape fence_shapes[];

/* The first shape of @kind. */
const struct event_shape *fence_shape(enum fence_event kind);

/* Gives @model the fact that @event states, if it states one. */
void fence_feed_event(struct fence_model *model, const struct trace_event *event);
