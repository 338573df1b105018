/* SPDX-License-Identifier: GPL-2.0-or-later */
/* clang-format off */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM gpu_scheduler

#if !defined(OLD_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define OLD_EVENTS_H

#include <linux/tracepoint.h>

TRACE_EVENT(drm_run_job,
	TP_PROTO(u64 id, const char *name),
	TP_ARGS(id, name),
	TP_STRUCT__entry(__field(void *, entity) __field(void *, fence) __field(const char *, name)
		__field(u64, id) __field(u32, job_count) __field(int, hw_job_count)),
	TP_fast_assign(__entry->entity = NULL; __entry->fence = (void *)(name + id);
		__entry->name = name; __entry->id = id; __entry->job_count = 0;
		__entry->hw_job_count = 0;),
	TP_printk("id=%llu, ring=%p", __entry->id, __entry->name));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE old_events
#include <trace/define_trace.h>
