/*
 * activity.h: what a thread was doing at some time, and because of whom. The
 * collector "sched" answers; views and other collectors ask through this.
 */
#pragma once

#include "core/threads.h"
#include "core/window.h"

enum activity {
	ACTIVITY_UNKNOWN, /* not watched then, lost, or no longer remembered */
	ACTIVITY_RUNNING,
	ACTIVITY_WAITING, /* runnable, while another thread had the CPU */
	ACTIVITY_THROTTLED, /* runnable, and held by its cgroup's limit */
	ACTIVITY_BLOCKED, /* in an uninterruptible sleep: a page fault, a disk, a lock */
	ACTIVITY_STOPPED, /* by a signal, a debugger or the freezer */
	ACTIVITY_ASLEEP,
	ACTIVITY_COUNT,
};

/* "running", "waiting" and so on. */
const char *activity_name(enum activity activity);

/* Another thread, as it was called at the time. A tid of 0 is nobody, or not known. */
struct other_thread {
	uint32_t tid;
	uint32_t pid; /* 0 if it is not known */
	char name[THREAD_NAME_BYTES];
};

/* One thread did one thing throughout @when. */
struct stretch {
	struct interval when;
	enum activity activity;
	uint32_t cpu;
	/* Waiting: who had the CPU for most of it. Blocked, stopped or asleep: who ended it. */
	struct other_thread other;
	/* An interrupt ended it, as a timer or a device does, and no thread. */
	bool by_interrupt;
	/* Throttled, to judge by an idle CPU alone. */
	bool inferred;
	/* It has not ended yet. */
	bool open;
};

typedef void stretch_visit(void *owner, const struct stretch *stretch);

/* The operations are NULL where there is no such collector: everything is unknown then. */
struct activity_source {
	void *self;
	void (*watch)(void *self, uint32_t tid);
	void (*each)(void *self, uint32_t tid, struct interval when, stretch_visit *visit,
		     void *owner);
	bool (*knows_trouble)(void *self, uint32_t tid, struct interval when);
	bool (*on_cpu)(void *self, uint32_t cpu, uint64_t time_ns, struct other_thread *thread);
};

/*
 * Watches @tid from now until ACTIVITY_LINGER_NS after the last such call, which
 * costs one lookup. vCPUs are always watched, and in a replay every thread is.
 */
void activity_watch(const struct activity_source *source, uint32_t tid);
#define ACTIVITY_LINGER_NS (60 * NS_PER_S)

/*
 * Visits, oldest first, the known stretches of @tid that overlap @when, uncut.
 * A thread's last 256 are remembered, so ask soon. Of older ones only the waits,
 * throttles, blocks and stops of 50 us or more (a vCPU's: of `long_wait`) are
 * left, which are the spans of "sched" too. @visit must not ask again.
 */
void activity_each(const struct activity_source *source, uint32_t tid, struct interval when,
		   stretch_visit *visit, void *owner);

/*
 * Who had @cpu at @time_ns; a tid of 0 is the idle task. False if that is not known: a CPU's last
 * 128 switches are remembered, and live only while some thread is watched.
 */
static inline bool activity_on_cpu(const struct activity_source *source, uint32_t cpu,
				   uint64_t time_ns, struct other_thread *thread)
{
	return source->on_cpu && source->on_cpu(source->self, cpu, time_ns, thread);
}

struct activity_sum {
	/* They add up to the time that was asked about. */
	uint64_t ns[ACTIVITY_COUNT];
	/* The stretches that overlap it. */
	uint64_t count[ACTIVITY_COUNT];
	/* Of each activity, the stretch that overlaps it most. */
	struct stretch longest[ACTIVITY_COUNT];
	/* The process behind which it waited longest in all, and for how long. */
	struct other_thread behind;
	uint64_t behind_ns;
	/* No wait, throttle, block or stop that is long enough for a span can be missing. */
	bool trouble_known;
};

void activity_sum(const struct activity_source *source, uint32_t tid, struct interval when,
		  struct activity_sum *sum);
