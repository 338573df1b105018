/* graph.c: the fences that are remembered, from their making to their signal. */
#include <string.h>

#include "fence/state.h"

#define CONTEXT_LIMIT 4096
/* An array signals from an irq_work on the CPU where its last member did. */
#define MEMBER_TO_ARRAY_NS (10 * NS_PER_MS)
/* For the two events that every fence has: their calls cost as much as their work. */
#define EACH_FENCE __attribute__((flatten))

static const struct {
	const char *name;
	unsigned int flags;
} drivers[] = {
	{ "drm_sched", FENCE_INTERNAL },
	{ "amd_sched", FENCE_INTERNAL },
	{ "dma_fence_array", FENCE_CONTAINER },
	{ "dma_fence_chain", FENCE_CONTAINER },
	{ "fence_array", FENCE_CONTAINER },
	{ "sw_sync", FENCE_SOFTWARE },
	{ "vgem", FENCE_SOFTWARE },
};

static void let_go(struct fence_model *model, struct fence *fence)
{
	model->kept -= !!(fence->flags & FENCE_KEPT);
	fence->flags &= ~FENCE_KEPT;
}

static void evict(void *owner, void *entry)
{
	struct fence *fence = entry;

	if (fence->flags & FENCE_UNSETTLED || fence->watched_ns || fence->wait_slots) {
		outcome_settle_now(owner, fence);
		stuck_evict(owner, fence);
		waits_forget(owner, fence);
	}
	let_go(owner, fence);
}

void graph_init(struct fence_model *model)
{
	model->fences = table_new(FENCE_LIMIT, sizeof(uint64_t), sizeof(struct fence));
	model->contexts = table_new(CONTEXT_LIMIT, sizeof(uint32_t), sizeof(struct context));
	table_on_evict(model->fences, evict, model);
	named_rows_init(&model->timelines, sizeof(struct timeline), NULL);
}

void graph_release(struct fence_model *model)
{
	named_rows_release(&model->timelines);
	table_free(model->contexts);
	table_free(model->fences);
}

struct fence *graph_find(const struct fence_model *model, uint64_t id)
{
	return id ? table_find(model->fences, &id) : NULL;
}

/* A stuck fence is the one used least recently, and a storm must not push it out. */
static void spare_the_kept(struct fence_model *model)
{
	struct fence *oldest;

	if (!model->kept || model->kept > FENCE_LIMIT / 2 ||
	    table_count(model->fences) < FENCE_LIMIT)
		return;
	while ((oldest = table_oldest(model->fences))->flags & FENCE_KEPT)
		table_touch(model->fences, oldest);
}

struct fence *graph_get(struct fence_model *model, uint64_t id)
{
	spare_the_kept(model);
	return table_get(model->fences, &id, NULL);
}

void graph_keep(struct fence_model *model, struct fence *fence)
{
	if (fence->flags & FENCE_KEPT || !fence_is_pending(fence))
		return;
	fence->flags |= FENCE_KEPT;
	model->kept++;
}

struct context *graph_context(struct fence_model *model, uint64_t id)
{
	uint32_t number = fence_context(id);

	if (!model->last_context || model->last_context->number != number)
		model->last_context = table_get(model->contexts, &number, NULL);
	return model->last_context;
}

static COLD void name_context(struct fence_model *model, struct context *context,
			      const struct fact *fact)
{
	context->timeline =
		named_rows_get(&model->timelines, fact->timeline, fact->driver, 0, fact->time_ns);
	context->timeline_name = model_name(model, fact->timeline);
	for (size_t i = 0; i < ARRAY_SIZE(drivers); i++)
		if (strcmp(fact->driver, drivers[i].name) == 0)
			context->flags = drivers[i].flags;
}

/* A signalled fence may have lost its names, and says "detached-driver". */
struct fence *graph_named(struct fence_model *model, const struct fact *fact)
{
	struct fence *fence = graph_get(model, fact->fence);
	struct context *context;

	if (fence->timeline.row || !fact->driver || strcmp(fact->driver, "detached-driver") == 0)
		return fence;
	context = graph_context(model, fence->id);
	if (!named_row(context->timeline) ||
	    model->spans->last_handle - context->timeline_name > NAME_REFRESH_AGE)
		name_context(model, context, fact);
	fence->timeline = context->timeline;
	fence->timeline_name = fence->timeline_name ?: context->timeline_name;
	fence->flags |= context->flags;
	return fence;
}

struct fence *graph_resolve(const struct fence_model *model, uint64_t id)
{
	struct fence *fence = graph_find(model, id);
	struct fence *job;

	if (!fence || (fence->flags & (FENCE_JOB | FENCE_INTERNAL)) != FENCE_INTERNAL)
		return fence;
	job = graph_find(model, id + fence_id(1, 0));
	return job && job->flags & FENCE_JOB ? job : fence;
}

/* Within one scheduler, a dependency is met as soon as it is handed to the hardware. */
uint64_t graph_edge_met_ns(const struct fence_model *model, const struct fence *fence,
			   const struct edge *edge)
{
	const struct fence *needed = graph_resolve(model, edge->fence);

	if (!needed)
		return 0;
	if (needed->run_ns && (needed->id != edge->fence || needed->ring.row == fence->ring.row))
		return needed->run_ns;
	return needed->ended_ns;
}

/* With no room left, the edge that was met first matters least. */
static struct edge *free_edge(struct fence_model *model, struct fence *fence)
{
	struct edge *least = NULL;
	uint64_t least_ns = NEVER;

	if (fence->edge_count < FENCE_EDGES)
		return &fence->edges[fence->edge_count++];
	for (struct edge *edge = fence->edges; edge < fence->edges + FENCE_EDGES; edge++) {
		uint64_t met_ns = graph_edge_met_ns(model, fence, edge);

		if (met_ns && met_ns < least_ns) {
			least = edge;
			least_ns = met_ns;
		}
	}
	return least;
}

void graph_add_edge(struct fence_model *model, struct fence *fence, struct edge edge)
{
	struct fence *needed = graph_resolve(model, edge.fence);
	struct edge *place;

	if (!edge.fence || edge.fence == UNKNOWN)
		return;
	for (unsigned int i = 0; i < fence->edge_count; i++)
		if (fence->edges[i].fence == edge.fence ||
		    (needed && fence->edges[i].fence == needed->id))
			return;
	model_totals(model, model->now_ns)->dependencies++;
	place = free_edge(model, fence);
	if (!place) {
		model->dropped_edges++;
		fence->flags |= FENCE_EDGES_DROPPED;
		return;
	}
	*place = edge;
	if (needed)
		graph_keep(model, needed);
}

bool graph_is_overtaken(const struct fence_model *model, const struct fence *fence)
{
	uint32_t number = fence_context(fence->id);
	const struct context *context = table_find(model->contexts, &number);

	return context && context->signaled_ns &&
	       seq_distance(fence_seqno(fence->id), context->signaled_seqno) > 0;
}

static COLD void find_last_member(struct fence_model *model, struct fence *container,
				  const struct fact *fact)
{
	const struct fence *last = graph_find(model, model->cpus[fact->cpu].last_signal);
	uint64_t latest_ns = 0;

	for (unsigned int i = 0; i < container->edge_count; i++) {
		uint64_t met_ns = graph_edge_met_ns(model, container, &container->edges[i]);

		if (met_ns > latest_ns) {
			latest_ns = met_ns;
			container->blocker = container->edges[i].fence;
		}
	}
	if (container->edge_count && !(container->flags & FENCE_EDGES_DROPPED))
		return;
	if (last && last != container && last->ended_ns >= MAX(container->born_ns, latest_ns) &&
	    elapsed(last->ended_ns, fact->time_ns) <= MEMBER_TO_ARRAY_NS) {
		container->blocker = last->id;
		container->flags |= FENCE_BLOCKER_INFERRED;
	}
}

static void add_fence_span(struct fence_model *model, const struct fence *fence)
{
	struct span *span =
		model_span(model, SPAN_FENCE, (struct interval){ fence->born_ns, fence->ended_ns },
			   fence->owner);

	span->id = fence->id;
	span->cause = fence->blocker;
	span->track = fence->timeline_name;
	if (fence->error) {
		span->values[0] = fence->error;
		span->flags = SPAN_TROUBLE;
	}
	if (fence->flags & FENCE_BLOCKER_INFERRED)
		span->flags |= SPAN_INFERRED;
}

void graph_end(struct fence_model *model, struct fence *fence, const struct fact *fact)
{
	if (fence->ended_ns)
		return;
	fence->ended_ns = fact->time_ns;
	if (fence->flags & FENCE_SOFTWARE)
		fence->owner = graph_context(model, fence->id)->signaller = actor_of(model, fact);
	if (fence->flags & FENCE_CONTAINER)
		find_last_member(model, fence, fact);
	if (fence->flags & FENCE_JOB) {
		outcome_note(model, fence);
		explain_if_worst_job(model, fence);
	} else if (fence->born_ns && !(fence->flags & FENCE_INTERNAL)) {
		add_fence_span(model, fence);
	}
	if (fence->flags & (FENCE_JOB | FENCE_LISTENED))
		model->recent_signals[model->recent_signal_count++ % RECENT_SIGNALS] = fence->id;
	if (fence->wait_slots)
		waits_end_callbacks(model, fence, fact->time_ns);
	if (fence->watched_ns)
		stuck_clear(model, fence, fact->time_ns);
	let_go(model, fence);
}

void graph_abandon(struct fence_model *model, struct fence *fence, uint64_t time_ns)
{
	fence->flags |= FENCE_GONE;
	stuck_clear(model, fence, time_ns);
	let_go(model, fence);
}

EACH_FENCE void graph_on_init(struct fence_model *model, const struct fact *fact)
{
	struct fence *fence = graph_named(model, fact);
	struct actor actor = actor_of(model, fact);
	struct fence_thread *thread = actor.tid ? model->last_thread : thread_of(model, fact);

	/* The number is in use again: a wrap, or two sw_sync fences for one point. */
	if (fact->kind == FACT_INIT && !fence_is_pending(fence)) {
		evict(model, fence);
		table_remove(model->fences, fence);
		fence = graph_named(model, fact);
	}
	fence->flags |= FENCE_BORN;
	fence->born_ns = fact->time_ns;
	if (!(fence->flags & FENCE_JOB))
		fence->owner = actor;
	if (fence->flags & FENCE_INTERNAL)
		thread->next_job = fence->id;
	else if (thread->running_job)
		fence->flags |= FENCE_INTERNAL;
	thread->running_job = false;
}

void graph_on_enable_signal(struct fence_model *model, const struct fact *fact)
{
	graph_named(model, fact)->flags |= FENCE_LISTENED;
}

static void count_on_timeline(const struct fence *fence, uint64_t time_ns)
{
	struct timeline *timeline = named_row(fence->timeline);
	uint64_t pending_ns = elapsed(fence->born_ns, time_ns);

	if (!timeline)
		return;
	timeline->row.used_ns = time_ns;
	timeline->signaled++;
	if (fence->born_ns) {
		timeline->timed++;
		timeline->pending_ns += pending_ns;
		timeline->max_pending_ns = MAX(timeline->max_pending_ns, pending_ns);
	}
}

EACH_FENCE void graph_on_signaled(struct fence_model *model, const struct fact *fact)
{
	struct context *context;
	struct fence *fence;

	model_totals(model, fact->time_ns)->signaled++;
	/* Every stub is 0:0, and says nothing of a real context 0. */
	if (!fact->fence)
		return;
	fence = graph_named(model, fact);
	count_on_timeline(fence, fact->time_ns);
	graph_end(model, fence, fact);
	model->cpus[fact->cpu].last_signal = fence->id;

	context = graph_context(model, fence->id);
	if (!context->signaled_ns ||
	    seq_distance(context->signaled_seqno, fence_seqno(fence->id)) > 0)
		context->signaled_seqno = fence_seqno(fence->id);
	context->signaled_ns = fact->time_ns;
}

void graph_on_destroy(struct fence_model *model, const struct fact *fact)
{
	struct fence *fence = graph_find(model, fact->fence);

	if (!fence)
		return;
	graph_abandon(model, fence, fact->time_ns);
	waits_forget(model, fence);
}

void graph_on_error(struct fence_model *model, const struct fact *fact)
{
	graph_get(model, fact->fence)->error = MIN(fact->value, UINT16_MAX);
	model_totals(model, fact->time_ns)->errors++;
}

void graph_on_member(struct fence_model *model, const struct fact *fact)
{
	struct fence *container = graph_get(model, fact->fence);
	enum edge_kind kind = fact->kind == FACT_LINK ? EDGE_LINK : EDGE_MEMBER;

	container->flags |= FENCE_CONTAINER;
	graph_add_edge(model, container, (struct edge){ .fence = fact->other, .kind = kind });
}
