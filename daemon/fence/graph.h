/* graph.h: the fences that are remembered, who made them and what they depend on. */
#pragma once

#include "fence/fact.h"
#include "fence/named_rows.h"

#define FENCE_LIMIT 8192
#define FENCE_EDGES 8
/* For a job that the trace gives no fence for, and for spans that are no fences. */
#define CONTEXT_OF_NAMELESS_JOBS 0xfffffffeU
#define CONTEXT_OF_SPANS 0xffffffffU

struct fence_model;

/* A thread. Its name is that of its process, where that is known. */
struct actor {
	uint32_t tid;
	uint32_t tgid;
	uint32_t name;
	uint16_t cpu;
	bool worker; /* a kworker, which acts for someone else */
};

enum edge_kind { EDGE_DEPENDENCY, EDGE_MEMBER, EDGE_LINK };

struct edge {
	uint64_t fence;
	uint32_t reason; /* the kernel's own word, if it gave one */
	enum edge_kind kind;
};

enum fence_flag {
	FENCE_BORN = 1 << 0, /* we saw it made, so until a signal it is surely pending */
	FENCE_CONTAINER = 1 << 1,
	FENCE_SOFTWARE = 1 << 2, /* a process signals it, and that one is to blame */
	FENCE_INTERNAL = 1 << 3, /* the scheduler's or the hardware's side of a job */
	FENCE_LISTENED = 1 << 4,
	FENCE_GONE = 1 << 5, /* destroyed or retired */
	FENCE_KEPT = 1 << 6, /* evicted last */
	FENCE_STUCK = 1 << 7,
	FENCE_BLOCKER_INFERRED = 1 << 8,
	FENCE_EDGES_DROPPED = 1 << 9,
	FENCE_JOB = 1 << 10,
	FENCE_LAZY = 1 << 11,
	FENCE_DONE_SEEN = 1 << 12,
	FENCE_TIMED_OUT = 1 << 13,
	FENCE_KILLED = 1 << 14,
	FENCE_DEPENDENCIES_KNOWN = 1 << 15,
	FENCE_UNSETTLED = 1 << 16,
	FENCE_DOUBTED = 1 << 17, /* it is watched, but a gap may have hidden its end */
	FENCE_LISTED = 1 << 18, /* by the check that is under way */
	FENCE_LONG = 1 << 19, /* stuck, but only by a job that its driver may well allow */
	FENCE_UNDATED = 1 << 20, /* found at a start, and may be past its limit already */
};

/* A time or an id of 0 is one that was not seen. */
struct fence {
	uint64_t id;
	unsigned int flags;
	uint8_t edge_count;
	uint8_t wait_slots; /* a mask */
	uint16_t error;
	uint64_t born_ns;
	uint64_t ended_ns;
	/* What it needed last. */
	uint64_t blocker;
	struct actor owner;
	struct named_rows_ref timeline;
	uint32_t timeline_name;
	uint32_t device;

	/* While it may become stuck: since when, and its place in that list. */
	uint64_t watched_ns;
	uint64_t last_waiter_left_ns;
	uint64_t checked_ns; /* when the kernel last said that it is pending */
	uint64_t excused_ns; /* until when it need not be judged again */
	struct fence *older;
	struct fence *newer;

	/* A job is queued, free of dependencies, handed over, then first on its ring. */
	struct named_rows_ref ring;
	uint64_t queued_ns;
	uint64_t ready_ns;
	uint64_t run_ns;
	uint64_t began_ns;
	uint64_t ahead; /* the job before it on the ring */
	uint64_t submitted_ns; /* the same for every job of one submission */
	uint64_t fill_bytes;
	uint64_t timeout_ns; /* its scheduler's; of an array or a chain, its jobs' longest */

	struct edge edges[FENCE_EDGES];
};

struct context {
	uint32_t number;
	uint32_t signaled_seqno;
	uint64_t signaled_ns;
	struct actor signaller;
	struct named_rows_ref timeline;
	uint32_t timeline_name;
	uint32_t device;
	unsigned int flags; /* those that its fences start with */
};

struct timeline {
	struct named_row row;
	uint64_t signaled;
	uint64_t timed; /* those whose start was seen too */
	uint64_t pending_ns;
	uint64_t max_pending_ns;
};

void graph_init(struct fence_model *model);
void graph_release(struct fence_model *model);

/* NULL if it is not remembered. */
struct fence *graph_find(const struct fence_model *model, uint64_t id);
/* Finds or adds. It never evicts one that it has just returned. */
struct fence *graph_get(struct fence_model *model, uint64_t id);
/* The same for the fence of @fact, which takes the names that @fact has. */
struct fence *graph_named(struct fence_model *model, const struct fact *fact);
struct context *graph_context(struct fence_model *model, uint64_t id);

void graph_keep(struct fence_model *model, struct fence *fence);
void graph_add_edge(struct fence_model *model, struct fence *fence, struct edge edge);

/* The job whose "scheduled" fence is @id, else the fence @id, else NULL. */
struct fence *graph_resolve(const struct fence_model *model, uint64_t id);
/* When @edge of @fence was met: 0 if it was not seen to be, or is forgotten. */
uint64_t graph_edge_met_ns(const struct fence_model *model, const struct fence *fence,
			   const struct edge *edge);
/* True if a later fence of its context has signalled, so it has too. */
bool graph_is_overtaken(const struct fence_model *model, const struct fence *fence);
/* Its work is complete, by a signal or by a job's own event. Once counts. */
void graph_end(struct fence_model *model, struct fence *fence, const struct fact *fact);
/* It will be heard of no more. */
void graph_abandon(struct fence_model *model, struct fence *fence, uint64_t time_ns);

void graph_on_init(struct fence_model *model, const struct fact *fact);
void graph_on_enable_signal(struct fence_model *model, const struct fact *fact);
void graph_on_signaled(struct fence_model *model, const struct fact *fact);
void graph_on_destroy(struct fence_model *model, const struct fact *fact);
void graph_on_error(struct fence_model *model, const struct fact *fact);
void graph_on_member(struct fence_model *model, const struct fact *fact);

static inline bool fence_is_pending(const struct fence *fence)
{
	return !fence->ended_ns && !(fence->flags & FENCE_GONE);
}

/* A job is due to end whether or not anyone waits, unless its driver signals lazily. */
static inline bool fence_is_awaited(const struct fence *fence)
{
	return fence->wait_slots || (fence->flags & (FENCE_JOB | FENCE_LAZY)) == FENCE_JOB;
}
