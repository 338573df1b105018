/* stuck.c: finds what has been pending too long, and what holds it up. */
#include "fence/state.h"

/* A thread that waits in a loop with a timeout is back sooner than this. */
#define WAIT_AGAIN_NS (500 * NS_PER_MS)
#define ROOT_DEPTH_LIMIT 1024

static void unlink_watch(struct watch_list *list, struct fence *fence)
{
	*(fence->older ? &fence->older->newer : &list->oldest) = fence->newer;
	*(fence->newer ? &fence->newer->older : &list->newest) = fence->older;
	list->count--;
	list->stuck -= !!(fence->flags & FENCE_STUCK);
	fence->flags &= ~FENCE_STUCK;
	fence->older = fence->newer = NULL;
	fence->watched_ns = 0;
}

void stuck_watch(struct fence_model *model, struct fence *fence, uint64_t time_ns)
{
	struct watch_list *list = &model->watched;
	uint64_t left_ns = fence->last_waiter_left_ns;

	if (left_ns && elapsed(left_ns, time_ns) > WAIT_AGAIN_NS)
		stuck_clear(model, fence, left_ns);
	fence->last_waiter_left_ns = 0;
	if (fence->watched_ns || !fence_is_pending(fence))
		return;
	/* A loss or a pause may be announced ahead of the events of its time. */
	if (time_ns < model->gap_ns || model->blind_since_ns) {
		list->dropped++;
		return;
	}
	fence->watched_ns = time_ns;
	fence->older = list->newest;
	*(list->newest ? &list->newest->newer : &list->oldest) = fence;
	list->newest = fence;
	list->count++;
	graph_keep(model, fence);
}

/* The one who suffers: a process rather than the worker that waits on its behalf. */
static struct actor victim(const struct fence_model *model, const struct fence *fence)
{
	for (unsigned int slot = 0; slot < WAIT_SLOTS; slot++) {
		const struct wait *wait = waits_at(model, fence, slot);

		if (wait && !wait->actor.worker)
			return wait->actor;
	}
	return fence->owner;
}

static struct span *add_span(struct fence_model *model, const struct fence *fence, uint64_t time_ns,
			     const char *label)
{
	struct span *span =
		model_span(model, SPAN_STUCK, (struct interval){ fence->watched_ns, time_ns },
			   victim(model, fence));

	span->cause = fence->id;
	span->values[0] = fence_context(fence->id);
	span->values[1] = fence_seqno(fence->id);
	span->track = fence->timeline_name;
	span->device = fence->device;
	span->label = model_name(model, label);
	return span;
}

static void announce(struct fence_model *model, const struct fence *fence, uint64_t time_ns)
{
	const struct fence *root = stuck_root(model, fence).fence;
	struct span *span = add_span(model, fence, time_ns, "stuck");

	span->flags = SPAN_TROUBLE;
	span->cause = root->id;
	span->cause_label = fence_owner(model, root).name ?: root->timeline_name;
	model_totals(model, time_ns)->stuck_episodes++;
}

/* A replay judges only at its end, so it learns here of those that did end. */
void stuck_clear(struct fence_model *model, struct fence *fence, uint64_t time_ns)
{
	uint64_t due_ns = fence->watched_ns + model->limits->stuck_ns;
	uint64_t until_ns = fence->last_waiter_left_ns ?: time_ns;
	bool stuck = fence->flags & FENCE_STUCK;

	if (!fence->watched_ns)
		return;
	if (!stuck && until_ns >= due_ns && (fence->ended_ns || fence->last_waiter_left_ns)) {
		announce(model, fence, due_ns);
		stuck = true;
	}
	if (stuck)
		add_span(model, fence, time_ns, fence->ended_ns ? "cleared" : "given up");
	unlink_watch(&model->watched, fence);
}

void stuck_drop(struct fence_model *model, struct fence *fence)
{
	if (!fence->watched_ns)
		return;
	if (fence->flags & FENCE_STUCK)
		add_span(model, fence, model->now_ns, "lost track");
	model->watched.dropped++;
	unlink_watch(&model->watched, fence);
}

void stuck_drop_before(struct fence_model *model, uint64_t time_ns)
{
	while (model->watched.oldest && model->watched.oldest->watched_ns < time_ns)
		stuck_drop(model, model->watched.oldest);
}

static void review(struct fence_model *model, struct fence *fence, uint64_t time_ns)
{
	uint64_t left_ns = fence->last_waiter_left_ns;

	if (graph_is_overtaken(model, fence)) {
		stuck_drop(model, fence);
	} else if (!fence_is_awaited(fence) && elapsed(left_ns, time_ns) > WAIT_AGAIN_NS) {
		stuck_clear(model, fence, left_ns ?: time_ns);
	} else if (!(fence->flags & FENCE_STUCK) &&
		   (fence_is_awaited(fence) ||
		    elapsed(fence->watched_ns, left_ns) >= model->limits->stuck_ns)) {
		fence->flags |= FENCE_STUCK;
		model->watched.stuck++;
		announce(model, fence, time_ns);
	}
}

uint64_t stuck_judge(struct fence_model *model, uint64_t time_ns)
{
	uint64_t limit_ns = model->limits->stuck_ns;
	struct fence *fence = model->watched.oldest;
	uint64_t next_ns = NEVER;

	while (fence && elapsed(fence->watched_ns, time_ns) >= limit_ns) {
		struct fence *newer = fence->newer;

		review(model, fence, time_ns);
		if (fence->watched_ns && !fence_is_awaited(fence))
			next_ns = time_ns + WAIT_AGAIN_NS;
		fence = newer;
	}
	return fence ? MIN(next_ns, fence->watched_ns + limit_ns) : next_ns;
}

static const struct fence *if_pending(const struct fence_model *model, const struct fence *fence)
{
	return fence && fence_is_pending(fence) && !graph_is_overtaken(model, fence) ? fence : NULL;
}

const struct fence *stuck_blocker(const struct fence_model *model, const struct fence *fence)
{
	const struct ring *ring = named_row(fence->ring);
	const struct fence *found;

	if (fence->run_ns)
		return if_pending(model, graph_find(model, fence->ahead));
	for (unsigned int i = 0; i < fence->edge_count; i++) {
		found = if_pending(model, graph_resolve(model, fence->edges[i].fence));
		if (found && !graph_edge_met_ns(model, fence, &fence->edges[i]))
			return found;
	}
	found = graph_resolve(model, fence->id);
	if (found != fence)
		return if_pending(model, found);
	if (!ring)
		return NULL;
	/* With no event, a job waits for its entity's earlier jobs and for room on the ring. */
	found = graph_find(model, fence_id(fence_context(fence->id), fence_seqno(fence->id) - 1));
	if (fence_context(fence->id) != CONTEXT_OF_NAMELESS_JOBS && if_pending(model, found) &&
	    found->flags & FENCE_JOB)
		return found;
	return if_pending(model, graph_find(model, ring->last_run));
}

/* Brent's way: a mark is left at each power of two, and meeting it again is a cycle. */
struct root stuck_root(const struct fence_model *model, const struct fence *fence)
{
	const struct fence *mark = fence;

	for (unsigned int depth = 1; depth <= ROOT_DEPTH_LIMIT; depth++) {
		const struct fence *next = stuck_blocker(model, fence);

		if (!next)
			break;
		if (next == mark)
			return (struct root){ mark, true };
		fence = next;
		if (powerof2(depth))
			mark = fence;
	}
	return (struct root){ fence, false };
}
