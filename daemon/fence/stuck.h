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
};

struct root {
	const struct fence *fence;
	bool cycle;
};

void stuck_watch(struct fence_model *model, struct fence *fence, uint64_t time_ns);
/* The fence is over, or nobody waits any more, at @time_ns. */
void stuck_clear(struct fence_model *model, struct fence *fence, uint64_t time_ns);
/* Its fate cannot be known. */
void stuck_drop(struct fence_model *model, struct fence *fence);
void stuck_drop_before(struct fence_model *model, uint64_t time_ns);

/* Returns when to judge again, or NEVER. */
uint64_t stuck_judge(struct fence_model *model, uint64_t time_ns);

/* The pending fence that holds @fence up, or NULL if it waits for no other. */
const struct fence *stuck_blocker(const struct fence_model *model, const struct fence *fence);
/* The end of that line; @fence itself if nothing holds it up. */
struct root stuck_root(const struct fence_model *model, const struct fence *fence);
