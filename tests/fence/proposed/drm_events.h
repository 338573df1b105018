/* SPDX-License-Identifier: GPL-2.0-or-later */
/* clang-format off */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM drm

#if !defined(DRM_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define DRM_EVENTS_H

#include <linux/tracepoint.h>

TRACE_EVENT(drm_mode_atomic_commit,
	TP_PROTO(void *file, const u32 *crtcs, u32 ncrtcs, u32 flags),
	TP_ARGS(file, crtcs, ncrtcs, flags),
	TP_STRUCT__entry(__field(void *, file) __dynamic_array(u32, crtcs, ncrtcs)
		__field(u32, ncrtcs) __field(u32, flags)),
	TP_fast_assign(__entry->file = file; __entry->ncrtcs = ncrtcs; __entry->flags = flags;
		memcpy(__get_dynamic_array(crtcs), crtcs, ncrtcs * sizeof(u32));),
	TP_printk("file=%p, pid=%8d, flags=%08x, crtcs=%s", __entry->file, 1, __entry->flags,
		  __print_array(__get_dynamic_array(crtcs), __entry->ncrtcs, 4)));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE drm_events
#include <trace/define_trace.h>
