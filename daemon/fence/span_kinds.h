/* span_kinds.h: the spans of the fence collector, by enum fence_span. */
#pragma once

#include "fence/state.h"

#define FENCE_GROUP "GPU and display"

static const struct span_kind fence_span_kinds[] = {
	[SPAN_FRAME] = { "frame",
			 "From a commit to the vblank that showed it.",
			 ROLE_FRAME,
			 { FENCE_GROUP, "Frames", TRACK_PER_TRACK },
			 { "vblank_seq", "missed_vblanks", "fence_wait_ns" } },
	[SPAN_JOB] = { "job",
		       "From queue to done; it executes for the last executing_ns.",
		       ROLE_JOB,
		       { FENCE_GROUP, "Jobs", TRACK_PER_TRACK },
		       { "dependency_ns", "queue_ns", [JOB_EXECUTING_NS] = "executing_ns" } },
	[SPAN_FENCE] = { "fence",
			 "A fence that is no job, from its making to its signal.",
			 ROLE_FENCE,
			 { FENCE_GROUP, "Fences", TRACK_PER_TRACK },
			 { "error" } },
	[SPAN_WAIT] = { "wait",
			"A thread's wait for a fence.",
			ROLE_FENCE_WAIT,
			{ FENCE_GROUP, "Waits", TRACK_PER_THREAD, "waiting for a fence" } },
	[SPAN_STUCK] = { "stuck",
			 "A fence or flip found pending past the limit, or its end; its cause is "
			 "the root.",
			 ROLE_STUCK,
			 { FENCE_GROUP, "Stuck" },
			 { "context", "seqno" } },
	[SPAN_GAP] = { "fence_gap",
		       "Fence events were lost or not traced.",
		       ROLE_GAP,
		       { FENCE_GROUP, "Not traced" },
		       { "lost_events" },
		       SPAN_KIND_ALWAYS },
	[SPAN_APPLICATION_FRAME] = { "application_frame",
				     "From an application handing the compositor a frame to the "
				     "vblank that showed it.",
				     ROLE_OTHER,
				     { FENCE_GROUP, "Application", TRACK_PER_THREAD, "frame" },
				     { "vblank_seq", "interval_ns" } },
	[SPAN_STALL] = { "stall",
			 "An application, or a screen with no fixed period, showed no frame; label "
			 "is what its thread did.",
			 ROLE_OTHER,
			 { FENCE_GROUP, "Stalls of", TRACK_PER_THREAD },
			 { "vblank_seq" } },
	[SPAN_ACTIVITY] = { "activity",
			    "What a thread did during a late frame or a stall; cause_label is who "
			    "woke it, or had its CPU.",
			    ROLE_ACTIVITY,
			    { FENCE_GROUP, "Activity of", TRACK_PER_THREAD } },
};
