/* fence_record.h: what the fence hooks tell the daemon. */
#pragma once

#include <stdint.h>

enum fence_record_kind {
	RECORD_ERROR,
	RECORD_MEMBER,
	RECORD_LINK,
	RECORD_CALLBACK_ADDED,
	RECORD_CALLBACK_REMOVED,
	RECORD_JOB_DEVICE,
	RECORD_JOB_TIMEOUT,
	RECORD_VBLANK_DEVICE,
	RECORD_COMMIT,
	RECORD_COMMIT_FAILED,
	RECORD_IN_FENCE,
	RECORD_FLIP,
	RECORD_KIND_COUNT,
};

enum fence_commit_flag {
	COMMIT_MODESET = 1 << 0,
	COMMIT_BLANK = 1 << 1,
	COMMIT_NO_FIXED_PERIOD = 1 << 2,
	COMMIT_CURSOR = 1 << 3,
};

/* A thread that waits in a loop with a timeout is back sooner than this. */
#define WAIT_AGAIN_NS 500000000

/* How a fence is waited for. The first two are callbacks. */
enum fence_waiter { WAITER_POLL, WAITER_SYNCOBJ, WAITER_THREAD, WAITER_COMMIT, WAITER_NONE };
enum fence_callback { CALLBACK_POLL, CALLBACK_SYNCOBJ };

/* A record that names no device ends before that member. */
struct fence_record {
	uint64_t time_ns;
	uint64_t value;
	uint32_t kind;
	uint32_t cpu;
	uint32_t tid;
	uint32_t tgid;
	uint32_t context;
	uint32_t seqno;
	uint32_t other_context;
	uint32_t other_seqno;
	char comm[16];

	char device[60];
	uint32_t commit;
	uint32_t crtc;
	uint32_t seq;
	uint32_t flags;
	uint32_t period_ns;
};

/* The object's .bss. */
struct fence_shared {
	uint64_t lost;
	uint32_t last_commit;
	uint32_t paused;
};
