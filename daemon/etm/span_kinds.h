/* span_kinds.h: the spans of the etm collector. */
#pragma once

#include "core/span.h"

enum { KIND_WINDOW, KIND_BURST };

#define ETM_GROUP "Instruction trace"

static const struct span_kind kinds[] = {
	[KIND_WINDOW] = { "window",
			  "A stretch of instruction trace. Its label is the result, its "
			  "cause_label the hottest function.",
			  ROLE_OTHER,
			  { ETM_GROUP, "ETM CPU", TRACK_PER_CPU, "window" },
			  { "instructions", "taken_branches", "trace_bytes" } },
	[KIND_BURST] = { "burst",
			 "The time for which the trace events were open.",
			 ROLE_SUMMARY,
			 { ETM_GROUP },
			 { "windows", "dropped_windows", "instructions" },
			 SPAN_KIND_ALWAYS },
};
