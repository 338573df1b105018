/* stuck.h: watches jobs, and fences that are waited for, until they end. */
#pragma once

#include "fence/graph.h"

/* In the order in which they began. */
struct watch_list {
	struct fence *oldest;
	struct fence *newest;
	uint64_t count;
	uint64_t stuck;
	/* Watches given up because a loss may have hidden their end. */
	uint64_t dropped;
	uint64_t doubted;
	uint64_t undated;
};

/* What is past its limit now. */
struct stuck_counts {
	uint64_t hung;
	uint64_t long_jobs;
	/* A gap may have hidden their end: those that had been stuck, and all. */
	uint64_t were_stuck;
	uint64_t in_doubt;
};

struct root {
	const struct fence *fence;
	bool cycle;
};

void stuck_watch(struct fence_model *model, struct fence *fence, uint64_t time_ns);
/* The fence is over, or nobody waits any more, at @time_ns. */
void stuck_clear(struct fence_model *model, struct fence *fence, uint64_t time_ns);
/* There is no room to follow it. */
void stuck_evict(struct fence_model *model, struct fence *fence);
void stuck_drop_before(struct fence_model *model, uint64_t time_ns);

/* Events after @whole_ns are missing, so all that is watched is in doubt. */
void stuck_doubt_all(struct fence_model *model, uint64_t whole_ns);
/* Forgets what has been in doubt since before @time_ns, unless it had been stuck. */
void stuck_give_up(struct fence_model *model, uint64_t time_ns);
uint64_t stuck_check_ns(const struct fence_model *model);
void stuck_on_pending(struct fence_model *model, const struct fact *fact);
void stuck_on_checked(struct fence_model *model, const struct fact *fact);
void stuck_on_vital_signal(struct fence_model *model, const struct fact *fact);

struct stuck_counts stuck_count(const struct fence_model *model);
/* False while a gap may have hidden its end, and nothing will tell. */
bool stuck_is_sure(const struct fence_model *model, const struct fence *fence);

/* Returns when to judge again, or NEVER. */
uint64_t stuck_judge(struct fence_model *model, uint64_t time_ns);

/* The pending fence that holds @fence up, or NULL if it waits for no other. */
const struct fence *stuck_blocker(const struct fence_model *model, const struct fence *fence);
/* The end of that line; @fence itself if nothing holds it up. */
struct root stuck_root(const struct fence_model *model, const struct fence *fence);
