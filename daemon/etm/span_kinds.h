/* span_kinds.h: the spans of the etm collector. */
#pragma once

#include "core/span.h"

enum { KIND_WINDOW, KIND_BURST };

static const struct span_kind kinds[] = {
	[KIND_WINDOW] = { "window",
			  "A stretch of instruction trace. Its label is the result, its "
			  "cause_label the hottest function.",
			  { "instructions", "taken_branches", "trace_bytes" } },
	[KIND_BURST] = { "burst",
			 "The time for which the trace events were open.",
			 { "windows", "dropped_windows", "instructions" },
			 SPAN_KIND_ALWAYS | SPAN_KIND_SUMMARY },
};
