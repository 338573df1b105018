/* stuck.c: finds what has been pending too long, and what holds it up. */
#include "fence/state.h"
#include "fence_record.h"

#define ROOT_DEPTH_LIMIT 1024
/* What a running job excuses is looked at again this often. */
#define EXCUSE_NS (500 * NS_PER_MS)

enum delay { DELAY_LAWFUL, DELAY_LONG, DELAY_HUNG };

static void set_doubted(struct watch_list *list, struct fence *fence, bool doubted)
{
	list->doubted += doubted - !!(fence->flags & FENCE_DOUBTED);
	fence->flags = doubted ? fence->flags | FENCE_DOUBTED : fence->flags & ~FENCE_DOUBTED;
}

static void set_undated(struct watch_list *list, struct fence *fence, bool undated)
{
	list->undated += undated - !!(fence->flags & FENCE_UNDATED);
	fence->flags = undated ? fence->flags | FENCE_UNDATED : fence->flags & ~FENCE_UNDATED;
}

static void doubt(struct fence_model *model, struct fence *fence)
{
	model->watched.dropped +=
		!(fence->flags & FENCE_DOUBTED) && !fence_model_sees(model, SOURCE_CHECKS);
	set_doubted(&model->watched, fence, true);
}

static void unlink_watch(struct watch_list *list, struct fence *fence)
{
	*(fence->older ? &fence->older->newer : &list->oldest) = fence->newer;
	*(fence->newer ? &fence->newer->older : &list->newest) = fence->older;
	list->count--;
	list->stuck -= !!(fence->flags & FENCE_STUCK);
	set_doubted(list, fence, false);
	set_undated(list, fence, false);
	fence->flags &= ~(FENCE_STUCK | FENCE_LONG | FENCE_LISTED);
	fence->older = fence->newer = NULL;
	fence->watched_ns = fence->excused_ns = 0;
}

static void link_watch(struct fence_model *model, struct fence *fence, struct fence *older,
		       uint64_t time_ns)
{
	struct watch_list *list = &model->watched;

	fence->watched_ns = time_ns;
	fence->older = older;
	fence->newer = older ? older->newer : list->oldest;
	*(older ? &older->newer : &list->oldest) = fence;
	*(fence->newer ? &fence->newer->older : &list->newest) = fence;
	list->count++;
	graph_keep(model, fence);
}

void stuck_watch(struct fence_model *model, struct fence *fence, uint64_t time_ns)
{
	uint64_t left_ns = fence->last_waiter_left_ns;

	if (left_ns && elapsed(left_ns, time_ns) > WAIT_AGAIN_NS)
		stuck_clear(model, fence, left_ns);
	fence->last_waiter_left_ns = 0;
	if (fence->watched_ns || !fence_is_pending(fence))
		return;
	link_watch(model, fence, model->watched.newest, time_ns);
	/* A loss or a pause may be announced ahead of the events of its time. */
	if (time_ns < model->gap_ns || model->blind_since_ns)
		doubt(model, fence);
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

/* How long @job may be first on its ring. Some drivers only ask at theirs, and let it go on. */
static uint64_t job_limit_ns(const struct fence_model *model, const struct fence *job)
{
	return MAX(model->limits->stuck_ns, job->timeout_ns);
}

/* Whether the wait for @fence, now over, was one for jobs that kept to their limits. */
static bool ended_lawfully(const struct fence_model *model, const struct fence *fence)
{
	for (unsigned int depth = 0; fence && depth < ROOT_DEPTH_LIMIT; depth++) {
		if (fence->began_ns &&
		    elapsed(fence->began_ns, fence->ended_ns) >= job_limit_ns(model, fence))
			return false;
		if (fence->began_ns &&
		    elapsed(fence->queued_ns, fence->ready_ns) < model->limits->stuck_ns)
			return true;
		fence = graph_resolve(model, fence->blocker);
	}
	return false;
}

/* A replay judges only at its end, so it learns here of those that did end. */
void stuck_clear(struct fence_model *model, struct fence *fence, uint64_t time_ns)
{
	uint64_t due_ns = fence->watched_ns + model->limits->stuck_ns;
	uint64_t until_ns = fence->last_waiter_left_ns ?: time_ns;
	bool stuck = fence->flags & FENCE_STUCK;

	if (!fence->watched_ns)
		return;
	if (!stuck && until_ns >= due_ns && (fence->ended_ns || fence->last_waiter_left_ns) &&
	    !(fence->flags & FENCE_DOUBTED) && !fence->excused_ns &&
	    !ended_lawfully(model, fence)) {
		announce(model, fence, due_ns);
		stuck = true;
	}
	if (stuck)
		add_span(model, fence, time_ns, fence->ended_ns ? "cleared" : "given up");
	unlink_watch(&model->watched, fence);
}

/* It ended unseen, or may have. */
static void drop(struct fence_model *model, struct fence *fence, const char *label)
{
	if (fence->flags & FENCE_STUCK)
		add_span(model, fence, model->now_ns, label);
	if (fence->flags & FENCE_DOUBTED)
		waits_forget(model, fence);
	unlink_watch(&model->watched, fence);
}

static void lose_track(struct fence_model *model, struct fence *fence)
{
	model->watched.dropped += !(fence->flags & FENCE_DOUBTED);
	drop(model, fence, "lost track");
}

void stuck_evict(struct fence_model *model, struct fence *fence)
{
	if (!fence->watched_ns)
		return;
	model_totals(model, model->now_ns)->evicted_watches++;
	lose_track(model, fence);
}

void stuck_drop_before(struct fence_model *model, uint64_t time_ns)
{
	while (model->watched.oldest && model->watched.oldest->watched_ns < time_ns)
		lose_track(model, model->watched.oldest);
}

/* A queued job may be behind one from before the last gap: on its ring, or as a dependency. */
static bool may_be_behind_unseen(const struct fence_model *model, const struct fence *job)
{
	const struct ring *ring = named_row(job->ring);

	for (unsigned int i = 0; i < job->edge_count; i++)
		if (!graph_find(model, job->edges[i].fence))
			return true;
	return !ring || ring->last_done_ns <= model->gap_ns;
}

/* Where the jobs in an array or a chain were not seen, the kernel has told of their timeouts. */
static uint64_t timeout_behind(const struct fence *fence, const struct fence *root)
{
	if (root->timeout_ns || root->flags & (FENCE_JOB | FENCE_SOFTWARE))
		return root->timeout_ns;
	return fence->timeout_ns;
}

/*
 * Drivers let a job run for seconds, for a minute or for ever, and whatever waits
 * behind it, or in the queue of a ring that is completing jobs, is no hang either.
 */
static enum delay judge_delay(const struct fence_model *model, const struct fence *fence,
			      uint64_t time_ns)
{
	struct root root = stuck_root(model, fence);
	const struct fence *job = root.fence;
	const struct ring *ring = named_row(job->ring);
	uint64_t since_ns = MAX(job->run_ns		?:
					job->watched_ns ?:
							  fence->watched_ns,
				ring ? MAX(ring->last_done_ns, ring->progress_ns) : 0);
	uint64_t timeout_ns = timeout_behind(fence, job);
	bool unseen =
		timeout_ns && (job->flags & FENCE_DOUBTED || may_be_behind_unseen(model, job));

	if (root.cycle || (!ring && !timeout_ns))
		return DELAY_HUNG;
	/* The scheduler has timed it for us. */
	if (!job->run_ns && job->flags & FENCE_TIMED_OUT)
		return DELAY_HUNG;
	if (!job->run_ns && !unseen)
		return elapsed(since_ns, time_ns) < model->limits->stuck_ns ? DELAY_LAWFUL :
									      DELAY_HUNG;
	if (elapsed(since_ns, time_ns) < MAX(model->limits->stuck_ns, timeout_ns))
		return DELAY_LAWFUL;
	if (job->flags & FENCE_TIMED_OUT || (job->timeout_ns && job->run_ns))
		return DELAY_HUNG;
	return DELAY_LONG;
}

/* @fence is surely pending at @time_ns, and past the limit. */
static void declare(struct fence_model *model, struct fence *fence, uint64_t time_ns)
{
	enum delay delay;

	set_undated(&model->watched, fence, false);
	if ((fence->flags & (FENCE_STUCK | FENCE_LONG)) == FENCE_STUCK ||
	    time_ns < fence->excused_ns)
		return;
	delay = judge_delay(model, fence, time_ns);
	fence->excused_ns = delay == DELAY_HUNG ? 0 : time_ns + EXCUSE_NS;
	if (delay == DELAY_LAWFUL)
		return;
	fence->flags = delay == DELAY_LONG ? fence->flags | FENCE_LONG : fence->flags & ~FENCE_LONG;
	if (fence->flags & FENCE_STUCK)
		return;
	fence->flags |= FENCE_STUCK;
	model->watched.stuck++;
	announce(model, fence, time_ns);
}

/* A wait that began after the gap and has lasted the limit proves the fence pending. */
static bool is_waited_for_anew(const struct fence_model *model, const struct fence *fence,
			       uint64_t time_ns)
{
	for (unsigned int slot = 0; !model->blind_since_ns && fence->wait_slots >> slot; slot++) {
		const struct wait *wait = waits_at(model, fence, slot);

		if (wait && !wait->doubted && wait->begin_ns >= model->gap_ns &&
		    elapsed(wait->begin_ns, time_ns) >= model->limits->stuck_ns)
			return true;
	}
	return false;
}

static void review(struct fence_model *model, struct fence *fence, uint64_t time_ns)
{
	uint64_t left_ns = fence->last_waiter_left_ns;
	bool awaited = fence_is_awaited(fence);

	if (fence->flags & FENCE_DOUBTED && is_waited_for_anew(model, fence, time_ns))
		set_doubted(&model->watched, fence, false);
	if (graph_is_overtaken(model, fence)) {
		lose_track(model, fence);
	} else if (fence->flags & FENCE_DOUBTED) {
		if (!awaited && left_ns >= MAX(model->gap_ns, 1) && !model->blind_since_ns &&
		    elapsed(left_ns, time_ns) > WAIT_AGAIN_NS)
			stuck_clear(model, fence, left_ns);
	} else if (!awaited && elapsed(left_ns, time_ns) > WAIT_AGAIN_NS) {
		stuck_clear(model, fence, left_ns ?: time_ns);
	} else if (awaited || elapsed(fence->watched_ns, left_ns) >= model->limits->stuck_ns) {
		declare(model, fence, time_ns);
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
		if (fence->watched_ns && (!fence_is_awaited(fence) || fence->excused_ns))
			next_ns = time_ns + EXCUSE_NS;
		fence = newer;
	}
	return fence ? MIN(next_ns, fence->watched_ns + limit_ns) : next_ns;
}

void stuck_doubt_all(struct fence_model *model, uint64_t whole_ns)
{
	if (fence_model_sees(model, SOURCE_FENCES))
		stuck_judge(model, whole_ns);
	for (struct fence *fence = model->watched.oldest; fence; fence = fence->newer)
		doubt(model, fence);
}

void stuck_give_up(struct fence_model *model, uint64_t time_ns)
{
	struct fence *fence = model->watched.doubted ? model->watched.oldest : NULL;

	while (fence && fence->watched_ns < time_ns) {
		struct fence *newer = fence->newer;

		if (!(fence->flags & FENCE_STUCK) && !stuck_is_sure(model, fence))
			lose_track(model, fence);
		fence = newer;
	}
}

/* The kernel's list lacks i915's own waits, and jobs that the scheduler's hook did not see. */
static bool can_be_checked(const struct fence_model *model, const struct fence *fence)
{
	if (fence->checked_ns || fence->timeout_ns)
		return true;
	if (fence->flags & FENCE_JOB && !(fence->flags & FENCE_LAZY))
		return fence_model_sees(model, SOURCE_TIMEOUTS);
	for (unsigned int slot = 0; fence->wait_slots >> slot; slot++) {
		const struct wait *wait = waits_at(model, fence, slot);

		if (wait && wait->kind == WAIT_DRIVER)
			return false;
	}
	return true;
}

bool stuck_is_sure(const struct fence_model *model, const struct fence *fence)
{
	return !(fence->flags & FENCE_DOUBTED) ||
	       (fence_model_sees(model, SOURCE_CHECKS) && can_be_checked(model, fence));
}

/* Half way to the limit, so that the timeouts behind a wait are known before it is judged. */
uint64_t stuck_check_ns(const struct fence_model *model)
{
	const struct fence *oldest = model->watched.oldest;

	if (model->watched.doubted)
		return 0;
	return oldest ? oldest->watched_ns + model->limits->stuck_ns / 2 : NEVER;
}

static void adopt(struct fence_model *model, struct fence *fence, uint64_t since_ns)
{
	struct fence *older = model->watched.newest;

	while (older && older->watched_ns > since_ns)
		older = older->older;
	link_watch(model, fence, older, since_ns);
	set_doubted(&model->watched, fence, true);
}

/* A fence that was made in a gap is named by what its context was before. */
static void name_by_context(struct fence_model *model, struct fence *fence)
{
	const struct context *context = graph_context(model, fence->id);

	if (fence->timeline.row || !named_row(context->timeline))
		return;
	fence->timeline = context->timeline;
	fence->timeline_name = fence->timeline_name ?: context->timeline_name;
	fence->flags |= context->flags;
}

/*
 * A job that nobody waits for is taken up only if it was found on its ring: unseen, its time
 * in the queue is unknown.
 */
void stuck_on_pending(struct fence_model *model, const struct fact *fact)
{
	static const enum wait_kind kinds[] = { [WAITER_POLL] = WAIT_POLL,
						[WAITER_SYNCOBJ] = WAIT_SYNCOBJ,
						[WAITER_THREAD] = WAIT_CPU,
						[WAITER_COMMIT] = WAIT_COMMIT };
	uint64_t since_ns = MAX(elapsed(fact->value, fact->time_ns), 1);
	bool waited = fact->handle < WAITER_NONE;
	bool found = fact->flags & FACT_FOUND;
	struct fence *fence =
		waited || found ? graph_get(model, fact->fence) : graph_find(model, fact->fence);

	if (!fence || !fence_is_pending(fence) || !(waited || found || fence->watched_ns))
		return;
	/* An event since the start, such as a timeout, has not told its age. */
	if (found && !fence->checked_ns && fence->watched_ns && !(fence->flags & FENCE_STUCK))
		unlink_watch(&model->watched, fence);
	if (!fence->watched_ns)
		adopt(model, fence, since_ns);
	if (found && !fence->checked_ns && !fact->period_ns)
		set_undated(&model->watched, fence, true);
	fence->checked_ns = fact->time_ns;
	if (!(fence->flags & FENCE_JOB) || !fence->timeout_ns)
		fence->timeout_ns = fact->period_ns;
	fence->flags |= FENCE_LISTED;
	if (!(fence->flags & FENCE_DOUBTED))
		return;
	name_by_context(model, fence);
	if (!waited)
		waits_forget(model, fence);
	else if (!fence->wait_slots)
		waits_adopt(model, fence, kinds[fact->handle], actor_of(model, fact), since_ns);
}

static void end_unseen(struct fence_model *model, struct fence *job, uint64_t time_ns)
{
	struct ring *ring = named_row(job->ring);

	if (ring)
		ring->progress_ns = time_ns;
	graph_abandon(model, job, time_ns);
}

/* What is in doubt stays so, and is judged by checks alone: one may race with a wait's end. */
void stuck_on_checked(struct fence_model *model, const struct fact *fact)
{
	struct fence *fence, *newer;

	model_totals(model, fact->time_ns)->evicted_watches += fact->value;
	for (fence = model->watched.oldest; fence; fence = newer) {
		newer = fence->newer;
		if (fence->flags & FENCE_LISTED || !(fence->flags & FENCE_DOUBTED) ||
		    !can_be_checked(model, fence))
			continue;
		drop(model, fence, "cleared");
		if (fence->flags & FENCE_JOB && !(fence->flags & FENCE_LAZY))
			end_unseen(model, fence, fact->time_ns);
	}
	for (fence = model->watched.oldest; fence; fence = fence->newer) {
		/* The kernel also lists a wait that has just been given up. */
		if (fence->flags & FENCE_LISTED &&
		    (fence->flags & FENCE_DOUBTED || fence_is_awaited(fence)) &&
		    elapsed(fence->watched_ns, fact->time_ns) >= model->limits->stuck_ns)
			declare(model, fence, fact->time_ns);
		fence->flags &= ~FENCE_LISTED;
	}
}

void stuck_on_vital_signal(struct fence_model *model, const struct fact *fact)
{
	struct fence *fence = graph_get(model, fact->fence);

	name_by_context(model, fence);
	if (fact->value)
		graph_on_error(model, fact);
	graph_end(model, fence, fact);
}

struct stuck_counts stuck_count(const struct fence_model *model)
{
	struct stuck_counts counts = { .in_doubt = model->watched.undated };

	for (const struct fence *fence = model->watched.oldest;
	     fence && (fence->flags & FENCE_STUCK ||
		       elapsed(fence->watched_ns, model->now_ns) >= model->limits->stuck_ns);
	     fence = fence->newer) {
		bool stuck = fence->flags & FENCE_STUCK, sure = stuck_is_sure(model, fence);

		counts.hung += sure && stuck && !(fence->flags & FENCE_LONG);
		counts.long_jobs += sure && fence->flags & FENCE_LONG;
		counts.were_stuck += !sure && stuck;
		counts.in_doubt += !sure && !(fence->flags & FENCE_UNDATED);
	}
	return counts;
}

static const struct fence *if_pending(const struct fence_model *model, const struct fence *fence)
{
	return fence && fence_is_pending(fence) && !graph_is_overtaken(model, fence) ? fence : NULL;
}

const struct fence *stuck_blocker(const struct fence_model *model, const struct fence *fence)
{
	const struct ring *ring = named_row(fence->ring);
	const struct fence *found;

	/* Only the first job of a ring is timed. */
	if (fence->flags & FENCE_TIMED_OUT)
		return NULL;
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
