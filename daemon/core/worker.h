/*
 * worker.h: the one thread for what may block the loop: /proc, disks and slow
 * writes to the kernel. Jobs run one at a time, in the order they were given.
 */
#pragma once

#include <sys/queue.h>

#include "common/util.h"

struct event_base;
struct worker;

/* Its owner keeps it, and all that work() touches, to itself until done() runs. */
struct work {
	/* On the worker's thread. It touches no model. */
	void (*work)(void *owner);
	/* Then on the loop's. It may give the job again or, outside worker_finish(), free it. */
	void (*done)(void *owner);
	void *owner;
	/* It answers a client, so the budget leaves its CPU time out. */
	bool serving;

	/* True from worker_give() until done() begins. */
	bool pending;
	TAILQ_ENTRY(work) link;
};

/* The thread starts with the first job. @finished runs on the loop after each done(). */
struct worker *worker_new(struct event_base *loop, void (*finished)(void *owner), void *owner);

/* It first finishes the jobs that are pending, whose owners must still exist. */
void worker_free(struct worker *worker);

/* With no @worker, as in a replay, work() and done() have both run when it returns. */
void worker_give(struct worker *worker, struct work *work);

/* For stopping: blocks until @work, and each job before it, is done. */
void worker_finish(struct worker *worker, struct work *work);

/* The CPU time of all jobs, and of those that were serving. */
uint64_t worker_cpu_ns(const struct worker *worker);
uint64_t worker_serving_cpu_ns(const struct worker *worker);
