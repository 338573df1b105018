/* SPDX-License-Identifier: GPL-2.0-or-later */
/* clang-format off */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM dma_fence

#if !defined(FENCE_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define FENCE_EVENTS_H

#include <linux/tracepoint.h>

TRACE_EVENT(dma_fence_used_as_dependency,
	TP_PROTO(struct dma_fence *fence, const char *driver, const char *timeline,
		 const char *reason),
	TP_ARGS(fence, driver, timeline, reason),
	TP_STRUCT__entry(__string(driver, driver) __string(timeline, timeline)
		__field(unsigned int, context) __field(unsigned int, seqno)
		__string(reason, reason)),
	TP_fast_assign(__assign_str(driver); __assign_str(timeline); __assign_str(reason);
		__entry->context = fence->context; __entry->seqno = fence->seqno;),
	TP_printk("driver=%s timeline=%s context=%u seqno=%u reason=%s", __get_str(driver),
		  __get_str(timeline), __entry->context, __entry->seqno, __get_str(reason)));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE fence_events
#include <trace/define_trace.h>
