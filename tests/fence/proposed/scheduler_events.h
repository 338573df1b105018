/* SPDX-License-Identifier: GPL-2.0-or-later */
/* clang-format off */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM gpu_scheduler

#if !defined(SCHEDULER_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define SCHEDULER_EVENTS_H

#include <linux/tracepoint.h>

/* As Linux 6.1 to 6.16 have them, which is what the proposal was written against. */
DECLARE_EVENT_CLASS(old_job,
	TP_PROTO(u64 id, struct dma_fence *fence, const char *name),
	TP_ARGS(id, fence, name),
	TP_STRUCT__entry(__field(void *, entity) __field(struct dma_fence *, fence)
		__string(name, name) __field(u64, id) __field(u32, job_count)
		__field(int, hw_job_count)),
	TP_fast_assign(__entry->entity = NULL; __entry->fence = fence; __entry->id = id;
		__entry->job_count = 0; __entry->hw_job_count = 0; __assign_str(name);),
	TP_printk("entity=%p, id=%llu, fence=%p, ring=%s, job count:%u, hw job count:%d",
		  __entry->entity, __entry->id, __entry->fence, __get_str(name),
		  __entry->job_count, __entry->hw_job_count));

DEFINE_EVENT(old_job, drm_sched_job,
	TP_PROTO(u64 id, struct dma_fence *fence, const char *name), TP_ARGS(id, fence, name));
DEFINE_EVENT(old_job, drm_run_job,
	TP_PROTO(u64 id, struct dma_fence *fence, const char *name), TP_ARGS(id, fence, name));

TRACE_EVENT(drm_sched_process_job,
	TP_PROTO(struct dma_fence *fence),
	TP_ARGS(fence),
	TP_STRUCT__entry(__field(struct dma_fence *, fence)),
	TP_fast_assign(__entry->fence = fence;),
	TP_printk("fence=%p signaled", __entry->fence));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE scheduler_events
#include <trace/define_trace.h>
