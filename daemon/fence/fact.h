/* fact.h: one thing that happened to a fence, job or display, whichever source told. */
#pragma once

#include "common/util.h"

enum fact_kind {
	FACT_INIT,
	FACT_EMIT,
	FACT_ENABLE_SIGNAL,
	FACT_SIGNALED,
	FACT_VITAL_SIGNAL, /* told though signals are shed; value: the errno */
	FACT_DESTROY,
	FACT_ERROR, /* value: the errno */
	FACT_MEMBER, /* fence is an array that holds other */
	FACT_LINK, /* fence is a chain link that needs other */

	FACT_WAIT_BEGIN, /* value: an enum wait_kind */
	FACT_WAIT_END,

	FACT_JOB_DEVICE, /* the thread is about to queue fence on device */
	FACT_JOB_QUEUE,
	FACT_JOB_RUN,
	FACT_JOB_DONE,
	FACT_JOB_DEPENDS, /* on other */
	FACT_JOB_LIMIT, /* period_ns: its scheduler's timeout */
	FACT_JOB_TIMEOUT,
	FACT_JOB_RETIRE,
	FACT_SUBMIT_BEGIN,
	FACT_FILL, /* value: bytes */
	FACT_USED_AS_DEPENDENCY, /* by the thread's last commit or next job */

	FACT_VBLANK_DEVICE, /* of this CPU's next vblank */
	FACT_VBLANK, /* value: its CLOCK_MONOTONIC time */
	FACT_VBLANK_REQUEST, /* handle: the DRM file */
	FACT_DELIVERED, /* the same; it answers a request or ends a flip */
	FACT_COMMIT_TRIED, /* value: a mask of CRTCs. It may yet fail */
	FACT_COMMIT, /* handle: its number; value: how long ago it began */
	FACT_COMMIT_FAILED, /* the one numbered handle */
	FACT_COMMIT_DONE, /* the same, and it showed no frame */
	FACT_SCREEN, /* fence: the width and height; reason: the connector */
	FACT_IN_FENCE, /* of that commit; value: 1 if it has signalled already */
	FACT_FLIP, /* of that commit; value: how long ago its vblank was */

	FACT_PROCESS, /* names the process tgid */
	/* The kernel has it pending since value ago; handle: an enum fence_waiter; period_ns: a
	   job's timeout. */
	FACT_PENDING,
	FACT_CHECKED, /* those were all; value: how many more the kernel had no room for */
	FACT_SOURCES, /* value: a mask of the enum fence_source that are on */
	FACT_KIND_COUNT,
};

enum fact_flag {
	/* These four are also the BPF programs' words. */
	FACT_MODESET = 1 << 0,
	FACT_BLANK = 1 << 1,
	FACT_NO_FIXED_PERIOD = 1 << 2,
	FACT_CURSOR_ONLY = 1 << 3,
	/* From the DRM scheduler, which also tells what a job depends on. */
	FACT_SCHEDULER = 1 << 4,
	/* The driver may signal long after the work is complete, as i915 does. */
	FACT_LAZY = 1 << 5,
	FACT_IN_INTERRUPT = 1 << 6,
	/* By the search at a start, so it may be older than it seems. BPF's word too. */
	FACT_FOUND = 1 << 7,
};

enum wait_kind {
	WAIT_CPU,
	WAIT_DRIVER, /* i915's own, which may lie within a WAIT_CPU */
	/* The rest are callbacks: they end at the signal, with no event. */
	WAIT_POLL,
	WAIT_SYNCOBJ,
	WAIT_COMMIT,
};

enum fence_source {
	SOURCE_FENCES,
	SOURCE_JOBS,
	SOURCE_VBLANKS,
	SOURCE_FLIPS,
	SOURCE_COMMITS,
	SOURCE_MEMBERS,
	SOURCE_POLLS,
	SOURCE_ERRORS,
	SOURCE_TIMEOUTS,
	SOURCE_COUNT,
	/* In masks only: the flips come from BPF, so deliveries say nothing new. */
	SOURCE_EXACT_FLIPS = 16,
	/* In masks only: tracing is stopped or paused. */
	SOURCE_BLIND,
	/* In masks only: the budget has shed all but the display and what is vital. */
	SOURCE_SHED,
	/* In masks only: flips have a ring of their own, whose losses are told as blindness. */
	SOURCE_SAFE_FLIPS,
	/* In masks only: after a gap, the kernel is asked what is still pending. */
	SOURCE_CHECKS,
};

/* Numbers that the source does not tell are UNKNOWN, and strings are NULL. */
struct fact {
	enum fact_kind kind;
	unsigned int flags;
	uint64_t time_ns;
	uint32_t resolution_ns; /* the step of time_ns */
	uint32_t cpu;
	uint32_t tid;
	uint32_t tgid; /* 0 if unknown */
	const char *comm;

	uint64_t fence; /* from fence_id() */
	uint64_t other;
	uint64_t value;
	/* Before 6.17 the scheduler names a job by a pointer, or by ring and number. */
	uint64_t handle;
	uint64_t job_number;
	uint64_t crtc;
	uint64_t seq;
	uint64_t period_ns;
	const char *driver;
	const char *timeline; /* or ring */
	const char *device;
	const char *reason;
};

/* The dma_fence events cut both halves to 32 bits, so every source is cut alike. */
static inline uint64_t fence_id(uint64_t context, uint64_t seqno)
{
	return context << 32 | (uint32_t)seqno;
}

static inline uint32_t fence_context(uint64_t id)
{
	return id >> 32;
}

static inline uint32_t fence_seqno(uint64_t id)
{
	return (uint32_t)id;
}

/* A fact that tells nothing yet. */
static inline struct fact fact_new(enum fact_kind kind, uint64_t time_ns)
{
	return (struct fact){
		.kind = kind,
		.time_ns = time_ns,
		.resolution_ns = 1,
		.comm = "",
		.fence = UNKNOWN,
		.other = UNKNOWN,
		.value = UNKNOWN,
		.handle = UNKNOWN,
		.job_number = UNKNOWN,
		.crtc = UNKNOWN,
		.seq = UNKNOWN,
		.period_ns = UNKNOWN,
	};
}
