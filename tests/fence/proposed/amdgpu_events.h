/* SPDX-License-Identifier: GPL-2.0-or-later */
/* clang-format off */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM amdgpu

#if !defined(AMDGPU_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define AMDGPU_EVENTS_H

#include <linux/tracepoint.h>

TRACE_EVENT(amdgpu_cs_start,
	TP_PROTO(u32 ctx_id),
	TP_ARGS(ctx_id),
	TP_STRUCT__entry(__field(u32, ctx_id)),
	TP_fast_assign(__entry->ctx_id = ctx_id;),
	TP_printk("context=%u", __entry->ctx_id));

TRACE_EVENT(amdgpu_bo_fill,
	TP_PROTO(void *bo, u64 size, u32 value),
	TP_ARGS(bo, size, value),
	TP_STRUCT__entry(__field(void *, bo) __field(u64, bo_size) __field(u32, value)),
	TP_fast_assign(__entry->bo = bo; __entry->bo_size = size; __entry->value = value;),
	TP_printk("bo=%p, size=%lld, value=0x%08x", __entry->bo, __entry->bo_size,
		  __entry->value));

TRACE_EVENT(amdgpu_sched_run_job,
	TP_PROTO(u64 id, struct dma_fence *fence, const char *ring, const char *device),
	TP_ARGS(id, fence, ring, device),
	TP_STRUCT__entry(__field(u64, sched_job_id) __string(timeline, ring)
		__field(unsigned int, context) __field(unsigned int, seqno)
		__string(ring, ring) __field(u32, num_ibs) __string(dname, device)),
	TP_fast_assign(__entry->sched_job_id = id; __entry->num_ibs = 1;
		__entry->context = fence->context; __entry->seqno = fence->seqno;
		__assign_str(timeline); __assign_str(ring); __assign_str(dname);),
	TP_printk("sched_job=%llu, timeline=%s, context=%u, seqno=%u, ring_name=%s, num_ibs=%u, dev=%s",
		  __entry->sched_job_id, __get_str(timeline), __entry->context, __entry->seqno,
		  __get_str(ring), __entry->num_ibs, __get_str(dname)));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE amdgpu_events
#include <trace/define_trace.h>
