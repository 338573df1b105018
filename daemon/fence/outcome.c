/* outcome.c: how a job ended, and how its time divides. */
#include <errno.h>

#include "fence/state.h"

/* A job's error comes from BPF, just before or just after the event that ends it. */
#define SETTLE_NS (20 * NS_PER_MS)

struct split {
	uint64_t dependency_ns;
	uint64_t queue_ns;
	uint64_t executing_ns;
};

const char *outcome_name(const struct fence *job)
{
	if (job->flags & FENCE_TIMED_OUT)
		return "timed out";
	if (job->flags & FENCE_KILLED)
		return "killed";
	return job->error ? "failed" : "done";
}

/* The three add up to the time from queue to done. What was not seen is UNKNOWN. */
static struct split split_time(const struct fence *job)
{
	struct split split = { UNKNOWN, UNKNOWN, UNKNOWN };

	if (!job->began_ns)
		return split;
	split.executing_ns = elapsed(job->began_ns, job->ended_ns);
	if (job->ready_ns)
		split.queue_ns = elapsed(job->ready_ns, job->began_ns);
	if (job->ready_ns && job->flags & FENCE_DEPENDENCIES_KNOWN)
		split.dependency_ns = elapsed(job->queued_ns, job->ready_ns);
	return split;
}

static uint64_t or_zero(uint64_t value)
{
	return value == UNKNOWN ? 0 : value;
}

static void count_time(struct fence_model *model, struct ring *ring, const struct fence *job,
		       struct split split)
{
	struct ring_counts *counts = rolling_at(&ring->counts, job->ended_ns);
	struct process *process = process_of(model, job->owner);

	counts->dependency_ns += or_zero(split.dependency_ns);
	counts->queue_ns += or_zero(split.queue_ns);
	counts->executing_ns += or_zero(split.executing_ns);
	if (!process)
		return;
	process->jobs++;
	process->dependencies_unknown |= !(job->flags & FENCE_DEPENDENCIES_KNOWN);
	process->dependency_ns += or_zero(split.dependency_ns);
	process->queue_ns += or_zero(split.queue_ns);
	process->executing_ns += or_zero(split.executing_ns);
}

static void count_result(struct ring *ring, const struct fence *job)
{
	struct ring_counts *counts = rolling_at(&ring->counts, job->ended_ns);

	if (job->flags & FENCE_TIMED_OUT) {
		counts->timed_out++;
	} else if (job->flags & FENCE_KILLED) {
		counts->killed++;
	} else if (job->error) {
		counts->failed++;
	} else {
		counts->done++;
		if (job->began_ns) {
			histogram_add(&ring->run_to_done, elapsed(job->run_ns, job->ended_ns));
			histogram_add(&ring->executing, elapsed(job->began_ns, job->ended_ns));
		}
	}
}

/* What it waited for longer: a dependency, or the job ahead of it on the ring. */
static const struct fence *waited_for(const struct fence_model *model, const struct fence *job,
				      struct split split)
{
	const struct fence *ahead = graph_find(model, job->ahead);

	if (ahead && job->ready_ns && ahead->ended_ns > job->ready_ns &&
	    or_zero(split.queue_ns) > or_zero(split.dependency_ns))
		return ahead;
	return graph_resolve(model, job->blocker);
}

static void add_job_span(struct fence_model *model, const struct fence *job, struct split split)
{
	struct interval when = { job->queued_ns ?: job->run_ns, job->ended_ns };
	const struct fence *cause = waited_for(model, job, split);
	struct span *span = model_span(model, SPAN_JOB, when, job->owner);

	span->id = job->id;
	span->track = job->timeline_name;
	span->device = job->device;
	span->values[0] = split.dependency_ns;
	span->values[1] = split.queue_ns;
	span->values[2] = split.executing_ns;
	span->label = model_name(model, outcome_name(job));
	if (job->error || job->flags & (FENCE_KILLED | FENCE_TIMED_OUT))
		span->flags = SPAN_TROUBLE;
	if (cause) {
		span->cause = cause->id;
		span->cause_label = cause->owner.name ?: cause->timeline_name;
	}
}

/*
 * The timeout handler is only a question: drivers let a job that makes progress go
 * on, and start the handler early for a fault.
 */
static bool has_timed_out(const struct fence *job)
{
	if (job->error == ETIME || job->error == ETIMEDOUT)
		return true;
	if (!(job->flags & FENCE_TIMED_OUT) || !job->error)
		return false;
	/* The timer is of whole jiffies, and starts a little before the job. */
	return !job->began_ns || elapsed(job->began_ns, job->ended_ns) >= job->timeout_ns / 10 * 9;
}

/* A killed job's fence just signals. So it seems with one whose other events were lost. */
static void settle(struct fence_model *model, struct fence *job)
{
	struct ring *ring = named_row(job->ring);
	struct split split = split_time(job);
	bool ran = job->run_ns || job->flags & (FENCE_DONE_SEEN | FENCE_LAZY | FENCE_TIMED_OUT);

	job->flags =
		has_timed_out(job) ? job->flags | FENCE_TIMED_OUT : job->flags & ~FENCE_TIMED_OUT;
	if (!ran) {
		if (job->queued_ns < model->gap_ns) {
			model_totals(model, job->ended_ns)->unpaired++;
			return;
		}
		job->flags |= FENCE_KILLED;
		model->jobs.first_killed_ns = model->jobs.first_killed_ns ?: job->queued_ns;
		model->jobs.last_killed_ns = job->ended_ns;
	}
	if (ring) {
		count_result(ring, job);
		count_time(model, ring, job, split);
	}
	add_job_span(model, job, split);
}

static struct fence *first_unsettled(struct fence_model *model)
{
	struct jobs *jobs = &model->jobs;

	for (; jobs->unsettled_first < jobs->unsettled_end; jobs->unsettled_first++) {
		uint64_t id = jobs->unsettled[jobs->unsettled_first % UNSETTLED_LIMIT];
		struct fence *job = graph_find(model, id);

		if (job && job->ended_ns && job->flags & FENCE_UNSETTLED)
			return job;
	}
	return NULL;
}

void outcome_settle_now(struct fence_model *model, struct fence *job)
{
	if (!(job->flags & FENCE_UNSETTLED))
		return;
	job->flags &= ~FENCE_UNSETTLED;
	settle(model, job);
}

void outcome_settle(struct fence_model *model, uint64_t time_ns)
{
	struct fence *job;

	while ((job = first_unsettled(model)) && elapsed(job->ended_ns, time_ns) >= SETTLE_NS)
		outcome_settle_now(model, job);
	model->jobs.settle_ns = job ? job->ended_ns + SETTLE_NS : NEVER;
}

/* A ring runs its jobs in turn, so one executes from when the one before it is done. */
static void find_start(struct ring *ring, struct fence *job)
{
	/* Unless someone listens, i915 signals a request only when it retires it. */
	bool timely = !(job->flags & FENCE_LAZY) || job->flags & (FENCE_DONE_SEEN | FENCE_LISTENED);

	if (!job->run_ns || !timely)
		return;
	job->began_ns = MIN(MAX(job->run_ns, ring->last_done_ns), job->ended_ns);
	job->ahead = ring->last_done;
	ring->last_done = job->id;
	ring->last_done_ns = job->ended_ns;
}

void outcome_note(struct fence_model *model, struct fence *job)
{
	struct jobs *jobs = &model->jobs;
	struct ring *ring = named_row(job->ring);

	if (ring)
		find_start(ring, job);
	while (jobs->unsettled_end - jobs->unsettled_first == UNSETTLED_LIMIT) {
		struct fence *first = first_unsettled(model);

		if (first)
			outcome_settle_now(model, first);
		first_unsettled(model);
	}
	job->flags |= FENCE_UNSETTLED;
	jobs->unsettled[jobs->unsettled_end++ % UNSETTLED_LIMIT] = job->id;
	jobs->settle_ns = MIN(jobs->settle_ns, job->ended_ns + SETTLE_NS);
}
