/* span_kinds.h: the spans of the sched collector. A span's pid and process are its thread's. */
#pragma once

#include "core/span.h"

enum sched_span_kind {
	SCHED_SPAN_CPU_WAIT,
	SCHED_SPAN_THROTTLED,
	SCHED_SPAN_BLOCKED,
	SCHED_SPAN_STOPPED,
};

#define SCHED_GROUP "Waiting for a CPU"
/* clang-format off */
#define OTHER_THREAD { "other_tid", "other_pid" }
/* clang-format on */

static const struct span_kind sched_span_kinds[] = {
	{ "cpu_wait",
	  "A thread was ready to run and had no CPU; label is whom it waited behind.",
	  ROLE_ACTIVITY,
	  { SCHED_GROUP, "Thread", TRACK_PER_THREAD, "waiting for a CPU" },
	  OTHER_THREAD },
	{ "throttled",
	  "A thread was ready to run and was held by its cgroup's limit.",
	  ROLE_ACTIVITY,
	  { SCHED_GROUP, "Thread", TRACK_PER_THREAD, "throttled" },
	  OTHER_THREAD },
	{ "blocked",
	  "A thread was in an uninterruptible sleep; label is who woke it.",
	  ROLE_ACTIVITY,
	  { SCHED_GROUP, "Thread", TRACK_PER_THREAD, "blocked" },
	  OTHER_THREAD },
	{ "stopped",
	  "A thread was stopped by a signal, a debugger or the freezer; label is who woke it.",
	  ROLE_ACTIVITY,
	  { SCHED_GROUP, "Thread", TRACK_PER_THREAD, "stopped" },
	  OTHER_THREAD },
};
