/* stall.h: what a thread did while a frame was missed, by the scheduler's account. */
#pragma once

#include "core/activity.h"
#include "fence/graph.h"

/* A stall of ACTIVITY_UNKNOWN, as a zeroed one is, is none. */
struct stall {
	struct actor actor;
	/* What it did most while awake; ACTIVITY_ASLEEP once that is found to explain nothing. */
	enum activity activity;
	struct interval when;
	uint64_t length_ns;
	/* Who had its CPU, or who woke it. */
	struct other_thread other;
	bool inferred;
	/* It was not the thread that waited, but its commit. */
	bool of_commit;
	/* Not 0 if the thread did nothing wrong, but the compositor waited for this fence of its.
	 */
	uint64_t fence;

	/* Of an application: how much longer it took for this frame than for the one before. */
	uint64_t extra_ns;

	uint64_t asked_ns;
	uint64_t awake_ns;
	/* The part of that in which it could not run. */
	uint64_t held_ns;
	struct stretch longest_sleep;
};

struct stall stall_of(const struct fence_model *model, struct actor actor, struct interval when);

/* Of @actor's thread and its process's main one, that which was awake longer. */
struct stall stall_of_process(const struct fence_model *model, struct actor actor,
			      struct interval when);

/* The same, of the end of @when since that thread's last long sleep. */
struct stall stall_since_sleep(const struct fence_model *model, struct actor actor,
			       struct interval when);

/*
 * A worker of the kernel's finishes a commit, and which one is not known. It is taken to have
 * waited if no CPU was idle in @when, and one process had that of @committer for most of it.
 */
struct stall stall_of_commit(const struct fence_model *model, struct actor committer,
			     struct interval when);

/* Makes it a stall of its longest sleep. */
void stall_take_sleep(struct stall *stall);

/* It was awake for nearly all the time that was asked about. */
static inline bool stall_fills(const struct stall *stall)
{
	return stall->awake_ns && stall->awake_ns >= stall->asked_ns / 4 * 3;
}

static inline bool stall_is_seen(const struct stall *stall)
{
	return stall->fence ||
	       (stall->activity != ACTIVITY_UNKNOWN && stall->activity != ACTIVITY_ASLEEP);
}

/* The thread in which a compositor serves its clients. */
static inline struct actor main_thread_of(struct actor actor)
{
	actor.tid = actor.tgid ?: actor.tid;
	return actor;
}

/* Keeps what @actor's thread did in @when as spans, since the scheduler soon forgets. */
void stall_add_spans(struct fence_model *model, struct actor actor, struct interval when);
