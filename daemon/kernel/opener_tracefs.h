/*
 * opener_tracefs.h: the opener's operations on tracefs. The daemon gets no folder,
 * and nothing to write to but the switches of our own events and rings.
 */
#pragma once

#include "core/status.h"

/* What is ours in tracefs. The instances come first. */
enum tracefs_part { PART_FENCE, PART_KVM, PART_SCHED, PART_REMOTE, PART_ALL };

#define INSTANCE_EVENT_LIMIT 48
#define INSTANCE_RING_LIMIT_BYTES (64U << 20)

struct instance_event {
	const char *system;
	const char *name;
	const char *filter; /* or NULL */
};

/* "hyptraced-" and the domain; and all that it may trace, ending with no name. */
extern const struct instance_plan {
	const char *domain;
	struct instance_event events[INSTANCE_EVENT_LIMIT + 1];
} instance_plans[PART_REMOTE];

/*
 * For three operations. "instance" makes one anew, with no event on; "events" opens
 * those of its events that the kernel has now; "restore" leaves a part as it was found.
 */
struct tracefs_request {
	uint32_t part;
	uint32_t ring_bytes;
};

/* The descriptors of "instance". The settings follow, then each CPU's two. */
enum instance_file {
	INSTANCE_FREE_BUFFER, /* its last close, even by SIGKILL, stops and frees the rings */
	INSTANCE_EMPTIED, /* inotify: readable once someone has written to `trace` */
	INSTANCE_SAVED_CMDLINES,
	INSTANCE_HEADER_PAGE,
	INSTANCE_SET_EVENT,
	INSTANCE_SETTINGS,
};
enum { INSTANCE_CPU_RING, INSTANCE_CPU_STATS, INSTANCE_CPU_FILES };

struct instance_answer {
	uint64_t setting_count;
	uint64_t cpu_count;
};

/* "events" answers with a uint64_t, whose bit N is the plan's event N; and these for each. */
enum { EVENT_FILE_FORMAT, EVENT_FILE_FILTER, EVENT_FILE_ENABLE, EVENT_FILES };

#define REMOTE_EVENT_LIST_BYTES 160

/*
 * "remote" sets up the hypervisor's folder, having saved how it was; tracing stays
 * off. "pipes", given its inotify, then opens the pipes of CPUs that came later.
 */
struct remote_request {
	uint64_t ring_bytes;
	/* As in [hyp]: names, or none for those of a stay. */
	char events[REMOTE_EVENT_LIST_BYTES];
	/* Android's raw pages, where there are any. */
	uint8_t raw;
	/* For "pipes": the CPUs to leave out, for isset(). */
	uint8_t open_cpus[CPU_LIMIT / 8];
};

/* Descriptors: tracing_on, inotify, our events' switches, formats; "pipes" has none of these. */
struct remote_answer {
	/* STATE_RUNNING, or why there is nothing else in the answer. */
	struct status status;
	char dir[256];
	char name[32]; /* within tracefs */
	bool android;
	bool raw;
	uint64_t ring_kb;
	/* If not 0, /dev/null stands in for the inotify. */
	int32_t inotify_error;
	uint32_t switch_count;
	uint32_t format_count;
	/* The last descriptors are the pipes of these CPUs. */
	uint32_t cpu_count;
	uint16_t cpus[CPU_LIMIT];
};

enum { REMOTE_TRACING_ON, REMOTE_INOTIFY, REMOTE_SWITCHES };
