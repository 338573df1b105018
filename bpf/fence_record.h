/* fence_record.h: what the fence hooks tell the daemon. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum fence_record_kind {
	/* Detail, which a pause or a filling ring sheds. */
	RECORD_ERROR,
	RECORD_ABANDONED,
	RECORD_MEMBER,
	RECORD_LINK,
	RECORD_CALLBACK_ADDED,
	RECORD_CALLBACK_REMOVED,
	RECORD_JOB_DEVICE,
	RECORD_JOB_LIMIT,
	/* The rest are vital. */
	RECORD_JOB_TIMEOUT,
	RECORD_SIGNAL,
	RECORD_VBLANK_DEVICE,
	RECORD_COMMIT,
	RECORD_COMMIT_FAILED,
	RECORD_COMMIT_DONE,
	RECORD_SCREEN,
	RECORD_IN_FENCE,
	RECORD_FLIP,
	RECORD_KIND_COUNT,
};

enum fence_commit_flag {
	COMMIT_MODESET = 1 << 0,
	COMMIT_BLANK = 1 << 1,
	COMMIT_NO_FIXED_PERIOD = 1 << 2,
	COMMIT_CURSOR = 1 << 3,
	COMMIT_FOUND = 1 << 7,
};

/* How a fence is waited for. The first two are callbacks. */
enum fence_waiter { WAITER_POLL, WAITER_SYNCOBJ, WAITER_THREAD, WAITER_COMMIT, WAITER_NONE };

/* A record ends before the first of device and name that it does not use. */
struct fence_record {
	uint64_t time_ns;
	uint64_t value;
	uint32_t kind;
	uint32_t cpu;
	uint32_t tid;
	uint32_t tgid;
	uint32_t context; /* or a screen's width */
	uint32_t seqno; /* and height */
	uint32_t other_context;
	uint32_t other_seqno;
	char comm[16];

	char device[60];
	uint32_t commit;
	uint32_t crtc;
	uint32_t seq;
	uint32_t flags;
	uint32_t period_ns;

	char name[64]; /* of a connector or a ring */
};

#define NO_DEVICE_BYTES offsetof(struct fence_record, device)
#define NO_NAME_BYTES offsetof(struct fence_record, name)

#define PENDING_LIMIT 4096
#define PENDING_JOBS 4
/* A thread that waits in a loop with a timeout is back sooner than this. */
#define WAIT_AGAIN_NS 500000000

/*
 * A job, or a fence that was waited for, until it signals or is destroyed. The map
 * "pending" holds them by context << 32 | seqno, whatever is shed or lost.
 */
struct fence_pending {
	uint64_t since_ns;
	uint64_t left_ns; /* when a waiter last gave up */
	uint64_t timeout_jiffies; /* of a job's scheduler; 0 for any other fence */
	int32_t waiters;
	/* The first of them. */
	uint32_t waiter; /* enum fence_waiter */
	uint32_t tid;
	uint32_t tgid;
	char comm[16];
	/* A commit needs it or it has timed out, so its signal is never shed. */
	uint32_t vital;
	/* Its wait, or its time on the ring, began before the hooks. */
	uint32_t found;
	/* Of an array or a chain: the last few jobs that were met in it. */
	uint64_t job_count;
	uint64_t jobs[PENDING_JOBS];
};

/* The object's .bss. */
struct fence_shared {
	uint64_t lost;
	uint64_t lost_vital;
	uint64_t untracked; /* fences that found "pending" full */
	uint32_t last_commit;
	uint32_t paused;
	/* The daemon changes it to be told of every screen again. */
	uint32_t screen_round;
	uint32_t has_jobs;
	/* The daemon counts the searches that are over; and one has met a wait, job or flip. */
	uint32_t searches;
	uint32_t found;
};
