/* path.c: walks back from a fence through whatever it waited for last. */
#include <string.h>

#include "common/text.h"
#include "fence/state.h"

#define WALK_LIMIT 256

void fence_format(char out[FENCE_TEXT_BYTES], uint64_t id)
{
	out[0] = '\0';
	if (id && fence_context(id) != CONTEXT_OF_NAMELESS_JOBS)
		snprintf(out, FENCE_TEXT_BYTES, "%u:%u", fence_context(id), fence_seqno(id));
}

struct owner owner_of_actor(const struct fence_model *model, struct actor actor)
{
	struct owner owner = {
		.pid = actor.tid ? actor.tgid ?: actor.tid : UNKNOWN,
		.tid = actor.tid ?: UNKNOWN,
		.cpu = actor.tid ? actor.cpu : UNKNOWN,
	};

	TEXT_SET(owner.process, model_text(model, actor.name));
	return owner;
}

/* Anyone may make a software fence; the one who signalled its timeline last owes the next. */
struct actor fence_owner(const struct fence_model *model, const struct fence *fence)
{
	uint32_t number = fence_context(fence->id);
	const struct context *context = table_find(model->contexts, &number);

	if (fence->flags & FENCE_CONTAINER)
		return (struct actor){};
	if (fence->flags & FENCE_SOFTWARE && !fence->ended_ns && context && context->signaller.tid)
		return context->signaller;
	return fence->owner;
}

struct owner owner_of_fence(const struct fence_model *model, const struct fence *fence)
{
	struct owner owner = owner_of_actor(model, fence_owner(model, fence));

	fence_format(owner.fence, fence->id);
	TEXT_SET(owner.timeline, model_text(model, fence->timeline_name));
	TEXT_SET(owner.device, model_text(model, fence->device));
	return owner;
}

struct step *path_add(struct explanation *out, struct owner owner, const char *state,
		      struct interval when)
{
	struct step *step = &out->steps[out->path.count];

	if (out->path.count == PATH_STEPS)
		return NULL;
	out->path.count++;
	*step = (struct step){
		.owner = owner,
		.state = state,
		.start_ns = MIN(when.from_ns, when.to_ns),
		.end_ns = when.to_ns,
		.jobs = UNKNOWN,
		.submitted_ns = UNKNOWN,
	};
	return step;
}

static void add_job_step(const struct fence_model *model, const struct fence *job,
			 const char *state, struct interval when, struct explanation *out)
{
	struct step *step = path_add(out, owner_of_fence(model, job), state, when);

	if (!step)
		return;
	step->jobs = 1;
	step->submitted_ns = job->submitted_ns ?: UNKNOWN;
	if (job->ended_ns == when.to_ns && strcmp(outcome_name(job), "done") != 0)
		TEXT_SET(step->note, outcome_name(job));
	else if (job->fill_bytes)
		snprintf(step->note, sizeof(step->note), "fills a buffer of %llu bytes",
			 (unsigned long long)job->fill_bytes);
}

/* The jobs that held the ring while @job was ready. One process's run of them is one step. */
static void add_jobs_ahead(const struct fence_model *model, const struct fence *job,
			   struct explanation *out)
{
	uint64_t since_ns = MAX(job->ready_ns ?: job->run_ns, out->start_ns);
	struct step *last = NULL;

	for (unsigned int walked = 0; walked < WALK_LIMIT; walked++) {
		size_t count = out->path.count;

		job = graph_find(model, job->ahead);
		if (!job || !job->began_ns || job->ended_ns <= since_ns)
			return;
		if (last && last->owner.tid == (job->owner.tid ?: UNKNOWN)) {
			last->start_ns = MIN(job->began_ns, last->start_ns);
			last->jobs++;
			continue;
		}
		add_job_step(model, job, "running",
			     (struct interval){ job->began_ns, job->ended_ns }, out);
		if (out->path.count == count)
			return;
		last = &out->steps[count];
		last->holds_ring = true;
	}
}

/*
 * Stock i915 tells neither when a request ran nor what it needed. Another process's request
 * on that engine, which was added earlier and signalled last before it, probably held it up.
 */
static const struct fence *guess_holder(const struct fence_model *model, const struct fence *job)
{
	uint64_t count = model->recent_signal_count;

	for (uint64_t age = 1; age <= MIN(count, RECENT_SIGNALS); age++) {
		const struct fence *other =
			graph_find(model, model->recent_signals[(count - age) % RECENT_SIGNALS]);

		if (other && other != job && other->ring.row == job->ring.row && other->queued_ns &&
		    other->queued_ns < job->queued_ns && other->ended_ns > job->queued_ns &&
		    other->ended_ns <= job->ended_ns &&
		    main_thread_of(other->owner).tid != main_thread_of(job->owner).tid)
			return other;
	}
	return NULL;
}

static void add_unseen_run(const struct fence_model *model, const struct fence *job,
			   struct explanation *out)
{
	const struct fence *holder = job->flags & FENCE_LAZY ? guess_holder(model, job) : NULL;
	uint64_t from_ns = holder ? holder->ended_ns : job->queued_ns ?: job->run_ns;

	out->inferred |= out->runs_unseen = job->flags & FENCE_LAZY;
	add_job_step(model, job, "pending", (struct interval){ from_ns, job->ended_ns }, out);
	if (!holder || out->path.count + 2 > PATH_STEPS)
		return;
	add_job_step(model, job, "queued", (struct interval){ job->queued_ns, from_ns }, out);
	add_job_step(model, holder, "pending", (struct interval){ holder->queued_ns, from_ns },
		     out);
	out->steps[out->path.count - 1].holds_ring = true;
	out->steps[out->path.count - 1].inferred = true;
}

static void add_ended_job(const struct fence_model *model, const struct fence *job,
			  struct explanation *out)
{
	uint64_t ready_ns = job->ready_ns ?: job->run_ns;

	if (!job->began_ns) {
		add_unseen_run(model, job, out);
		return;
	}
	add_job_step(model, job, "running", (struct interval){ job->began_ns, job->ended_ns }, out);
	if (job->began_ns > ready_ns)
		add_job_step(model, job, "queued", (struct interval){ ready_ns, job->began_ns },
			     out);
	add_jobs_ahead(model, job, out);
	if (job->blocker)
		add_job_step(model, job, "blocked", (struct interval){ job->queued_ns, ready_ns },
			     out);
}

static void add_fence(const struct fence_model *model, const struct fence *fence, bool blocked,
		      struct explanation *out)
{
	uint64_t from_ns = fence->born_ns ?: fence->watched_ns ?: out->start_ns;
	struct interval when = { from_ns, fence->ended_ns ?: out->end_ns };

	if (fence->flags & FENCE_JOB && fence->ended_ns) {
		add_ended_job(model, fence, out);
	} else if (fence->flags & FENCE_JOB) {
		when.from_ns = fence->run_ns ?: fence->queued_ns;
		add_job_step(model, fence,
			     blocked	   ? "blocked" :
			     fence->run_ns ? "running" :
					     "queued",
			     when, out);
	} else {
		path_add(out, owner_of_fence(model, fence),
			 fence->flags & FENCE_CONTAINER ? "merged" : "pending", when);
	}
}

static const struct fence *next_fence(const struct fence_model *model, const struct fence *fence,
				      const struct explanation *out)
{
	const struct fence *next;

	if (fence_is_pending(fence))
		return stuck_blocker(model, fence);
	if (fence->flags & FENCE_JOB && fence->ready_ns <= out->start_ns)
		return NULL;
	next = graph_resolve(model, fence->blocker);
	return next && (!next->ended_ns || next->ended_ns > out->start_ns) ? next : NULL;
}

static const char *edge_reason(const struct fence_model *model, const struct fence *from,
			       const struct fence *to)
{
	static const char *const names[] = {
		[EDGE_DEPENDENCY] = "dependency",
		[EDGE_MEMBER] = "array member",
		[EDGE_LINK] = "chain link",
	};

	for (unsigned int i = 0; i < from->edge_count; i++)
		if (graph_resolve(model, from->edges[i].fence) == to)
			return model_text(model, from->edges[i].reason) ?:
									  names[from->edges[i].kind];
	return from->flags & FENCE_CONTAINER ? "member" : "ahead on the ring";
}

void path_trace(const struct fence_model *model, struct edge edge, struct explanation *out)
{
	const struct fence *fence = graph_resolve(model, edge.fence);
	const char *reason = model_text(model, edge.reason);
	const struct fence *walked[PATH_STEPS];
	bool inferred = false;

	for (size_t depth = 0; fence && out->path.count < PATH_STEPS; depth++) {
		const struct fence *next = next_fence(model, fence, out);
		struct step *step = &out->steps[out->path.count];

		walked[depth] = fence;
		add_fence(model, fence, next, out);
		TEXT_SET(step->reason, reason);
		step->inferred = inferred;
		out->inferred |= inferred;
		for (size_t i = 0; i <= depth; i++)
			if (walked[i] == next)
				return;
		inferred = fence->flags & FENCE_BLOCKER_INFERRED;
		reason = next ? edge_reason(model, fence, next) : NULL;
		fence = next;
	}
}

/* Waiting is never the cause, unless nothing is known of what it was for. */
static uint64_t weight(const struct explanation *out, const struct step *step)
{
	uint64_t length_ns =
		elapsed(MAX(step->start_ns, out->start_ns), MIN(step->end_ns, out->end_ns));
	const struct step *end = out->steps + out->path.count;

	if (strcmp(step->state, "running") == 0 || strcmp(step->state, "pending") == 0)
		return length_ns + 1;
	if (strcmp(step->state, "merged") == 0)
		return step + 1 == end;
	if (strcmp(step->state, "queued") != 0)
		return 0;
	for (step++; step < end && step->holds_ring; step++)
		length_ns = elapsed(step->end_ns - step->start_ns, length_ns);
	return length_ns;
}

void path_accuse(struct explanation *out, enum cause_kind kind, struct owner owner)
{
	out->cause.owner = owner;
	cause_set(&out->cause, kind, owner.process[0] ? owner.process : owner.timeline);
}

const struct step *path_blame(struct explanation *out)
{
	struct step *heaviest = NULL;
	uint64_t most = 0;

	for (struct step *step = out->steps; step < out->steps + out->path.count; step++) {
		if (weight(out, step) > most) {
			most = weight(out, step);
			heaviest = step;
		}
	}
	if (heaviest) {
		heaviest->cause = true;
		path_accuse(out, heaviest->jobs == UNKNOWN ? CAUSE_FENCE : CAUSE_JOB,
			    heaviest->owner);
	}
	return heaviest;
}

void path_close(struct explanation *out)
{
	size_t count = out->path.count;

	for (size_t i = 0; i < count / 2; i++) {
		struct step step = out->steps[i];

		out->steps[i] = out->steps[count - 1 - i];
		out->steps[count - 1 - i] = step;
	}
	out->path.items = out->steps;
}
