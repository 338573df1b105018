/* jobs.c: follows a job from its queue to the hardware, whichever events tell of it. */
#include <string.h>

#include "common/hash.h"
#include "fence/state.h"

#define ALIAS_LIMIT 8192

/* What the old scheduler's events call a job. */
struct alias {
	uint64_t value;
	uint64_t ring; /* 0 for a pointer */
	uint64_t job;
};

static void prepare_ring(void *row)
{
	struct ring *ring = row;

	rolling_init(&ring->counts, ring->rows, sizeof(struct ring_counts), 0);
}

void jobs_init(struct jobs *jobs)
{
	named_rows_init(&jobs->rings, sizeof(struct ring), prepare_ring);
	jobs->aliases = table_new(ALIAS_LIMIT, offsetof(struct alias, job), sizeof(struct alias));
	jobs->settle_ns = NEVER;
}

void jobs_release(struct jobs *jobs)
{
	table_free(jobs->aliases);
	named_rows_release(&jobs->rings);
}

static struct alias by_pointer(const struct fact *fact)
{
	return (struct alias){ .value = fact->handle };
}

static struct alias by_number(const struct fact *fact)
{
	const char *ring = fact->timeline ?: "";

	return (struct alias){ fact->job_number, hash_bytes(ring, strlen(ring)) | 1 };
}

static void add_alias(struct jobs *jobs, struct alias key, uint64_t job)
{
	((struct alias *)table_get(jobs->aliases, &key, NULL))->job = job;
}

static const struct fence *find_alias(const struct fence_model *model, struct alias key)
{
	const struct alias *alias = table_find(model->jobs.aliases, &key);

	return alias ? graph_find(model, alias->job) : NULL;
}

/* 0 if the job's queue event was not seen. A pointer is reused once its job is over. */
static uint64_t identify(const struct fence_model *model, const struct fact *fact)
{
	const struct fence *job;

	if (fact->fence != UNKNOWN)
		return fact->fence;
	job = find_alias(model, fact->handle != UNKNOWN ? by_pointer(fact) : by_number(fact));
	if (job && (fence_is_pending(job) ||
		    (fact->kind == FACT_JOB_RUN && job == find_alias(model, by_number(fact)))))
		return job->id;
	return 0;
}

static uint64_t adopt(struct fence_model *model, const struct fact *fact, uint64_t id)
{
	id = id ?: fence_id(CONTEXT_OF_NAMELESS_JOBS, ++model->jobs.nameless);
	add_alias(&model->jobs, by_pointer(fact), id);
	add_alias(&model->jobs, by_number(fact), id);
	return id;
}

/* Adds what is known of @job so far to its ring, or with @sign -1 takes it back. */
static void count_so_far(const struct fence *job, int sign)
{
	struct ring *ring = named_row(job->ring);
	uint64_t queued_ns = elapsed(job->queued_ns, job->run_ns);

	if (ring && job->queued_ns)
		((struct ring_counts *)rolling_at(&ring->counts, job->queued_ns))->queued += sign;
	if (ring && job->run_ns)
		((struct ring_counts *)rolling_at(&ring->counts, job->run_ns))->run += sign;
	if (!ring || !job->queued_ns || !job->run_ns)
		return;
	if (sign > 0) {
		histogram_add(&ring->queue_to_run, queued_ns);
		return;
	}
	ring->queue_to_run.buckets[histogram_bucket(queued_ns)]--;
	ring->queue_to_run.count--;
	ring->queue_to_run.sum -= queued_ns;
}

static struct ring *join_ring(struct fence_model *model, struct fence *job, const struct fact *fact)
{
	const char *device = fact->device;
	struct ring *ring;

	if (!device)
		device = model_text(model, job->device ?: graph_context(model, job->id)->device);
	count_so_far(job, -1);
	job->ring = named_rows_get(&model->jobs.rings, fact->timeline, device, 0, fact->time_ns);
	count_so_far(job, 1);

	ring = named_row(job->ring);
	if (!ring->name || model->spans->last_handle - ring->name > NAME_REFRESH_AGE) {
		ring->name = model_name(model, ring->row.key.name);
		ring->device = model_name(model, ring->row.key.group);
	}
	job->timeline_name = ring->name;
	job->device = ring->device;
	return ring;
}

/* Not, until it runs, one with no known fence, whose kill would go unseen. */
static bool can_be_judged(const struct fence *job, const struct fact *fact)
{
	return fact->kind == FACT_JOB_RUN || fence_context(job->id) != CONTEXT_OF_NAMELESS_JOBS;
}

/*
 * amdgpu repeats the scheduler's events, and only some of them name the device.
 * When a later one does, the job moves, and its context remembers for the next.
 */
static struct ring *place(struct fence_model *model, struct fence *job, const struct fact *fact)
{
	struct ring *ring = named_row(job->ring);

	if (!ring) {
		ring = join_ring(model, job, fact);
	} else if (fact->device && !job->device) {
		ring = join_ring(model, job, fact);
		if (fence_context(job->id) != CONTEXT_OF_NAMELESS_JOBS)
			graph_context(model, job->id)->device = job->device;
	}
	/* Another CPU's clock may put the signal first. */
	if (!(job->flags & FENCE_JOB) && job->ended_ns &&
	    elapsed(job->ended_ns, fact->time_ns) < NS_PER_MS)
		outcome_note(model, job);
	job->flags |= FENCE_JOB;
	if (fact->flags & FACT_SCHEDULER)
		job->flags |= FENCE_DEPENDENCIES_KNOWN;
	ring->tells_dependencies |= !!(job->flags & FENCE_DEPENDENCIES_KNOWN);
	ring->lazy = fact->flags & FACT_LAZY;
	if (ring->lazy)
		job->flags |= FENCE_LAZY;
	else if (can_be_judged(job, fact))
		stuck_watch(model, job, fact->time_ns);
	return ring;
}

void jobs_on_device(struct fence_model *model, const struct fact *fact)
{
	graph_get(model, fact->fence)->device = model_name(model, fact->device);
	thread_of(model, fact)->next_job = fact->fence;
}

void jobs_on_queue(struct fence_model *model, const struct fact *fact)
{
	struct fence_thread *thread = thread_of(model, fact);
	uint64_t id = fact->fence != UNKNOWN ? fact->fence : adopt(model, fact, thread->next_job);
	struct fence *job = graph_get(model, id);
	struct ring *ring = place(model, job, fact);

	/* amdgpu's event comes first, and names the fence that the old scheduler's does not. */
	thread->next_job = fact->flags & (FACT_SCHEDULER | FACT_LAZY) ? 0 : id;
	if (job->queued_ns)
		return;
	job->queued_ns = fact->time_ns;
	job->owner = actor_of(model, fact);
	((struct ring_counts *)rolling_at(&ring->counts, job->queued_ns))->queued++;
	if (job->run_ns)
		histogram_add(&ring->queue_to_run, 0);
	thread_prepare_job(model, thread, job);
}

static void find_ready_time(struct fence_model *model, struct fence *job)
{
	job->ready_ns = job->queued_ns;
	for (unsigned int i = 0; job->queued_ns && i < job->edge_count; i++) {
		uint64_t met_ns = graph_edge_met_ns(model, job, &job->edges[i]);

		if (met_ns > job->ready_ns) {
			job->ready_ns = MIN(met_ns, job->run_ns);
			job->blocker = job->edges[i].fence;
		}
	}
}

/* amdgpu's event follows the old scheduler's in the same thread, for the same job. */
static uint64_t identify_run(struct fence_model *model, struct fence_thread *thread,
			     const struct fact *fact)
{
	uint64_t id = identify(model, fact) ?: adopt(model, fact, 0);

	if (!(fact->flags & FACT_SCHEDULER) && thread->running_job && thread->nameless_run)
		id = thread->nameless_run;
	thread->nameless_run = 0;
	if (fact->flags & FACT_SCHEDULER && fence_context(id) == CONTEXT_OF_NAMELESS_JOBS)
		thread->nameless_run = id;
	return id;
}

void jobs_on_run(struct fence_model *model, const struct fact *fact)
{
	struct fence_thread *thread = thread_of(model, fact);
	struct fence *job = graph_get(model, identify_run(model, thread, fact));
	struct ring *ring = place(model, job, fact);

	thread->running_job = !(fact->flags & FACT_LAZY);
	if (!job->run_ns) {
		job->run_ns = fact->time_ns;
		((struct ring_counts *)rolling_at(&ring->counts, job->run_ns))->run++;
		if (job->queued_ns)
			histogram_add(&ring->queue_to_run, elapsed(job->queued_ns, job->run_ns));
		find_ready_time(model, job);
	}
	if (ring->last_run != job->id && !job->ended_ns) {
		job->ahead = ring->last_run;
		ring->last_run = job->id;
	}
}

void jobs_on_done(struct fence_model *model, const struct fact *fact)
{
	struct fence *job = graph_find(model, identify(model, fact));

	if (!job || !(job->flags & FENCE_JOB)) {
		model_totals(model, fact->time_ns)->unpaired++;
		return;
	}
	job->flags |= FENCE_DONE_SEEN;
	graph_end(model, job, fact);
}

void jobs_on_depends(struct fence_model *model, const struct fact *fact)
{
	uint64_t id = identify(model, fact);

	if (id)
		graph_add_edge(model, graph_get(model, id), (struct edge){ .fence = fact->other });
}

void jobs_on_limit(struct fence_model *model, const struct fact *fact)
{
	graph_get(model, fact->fence)->timeout_ns = fact->period_ns;
}

/* The job's own events may have been shed. */
void jobs_on_timeout(struct fence_model *model, const struct fact *fact)
{
	struct fence *job =
		fact->timeline ? graph_get(model, fact->fence) : graph_find(model, fact->fence);

	if (!job || job->ended_ns)
		return;
	if (!(job->flags & FENCE_JOB) && fact->timeline)
		place(model, job, fact);
	job->flags |= FENCE_TIMED_OUT;
	job->excused_ns = MIN(job->excused_ns, 1);
}

/* It proves that the request is over, but may come a second after that. */
void jobs_on_retire(struct fence_model *model, const struct fact *fact)
{
	struct fence *job = graph_find(model, fact->fence);

	if (job)
		graph_abandon(model, job, fact->time_ns);
}
