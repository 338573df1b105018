#include "plant.h"

#include <string.h>

#include "common/hash.h"

#define ENTITIES 8
/* Every step of a job lies on this grid, so its events keep their order. */
#define STEP_NS 1000
#define STEPS(plant, most) ((1 + (uint64_t)plant_random(plant, most)) * STEP_NS)

struct lane {
	uint64_t run_ns, done_ns;
};

unsigned int plant_random(struct plant *plant, unsigned int below)
{
	plant->random += 0x9e3779b97f4a7c15ULL;
	return hash_mix(hash_mix(0, plant->random), 1) % below;
}

const char *plant_ring_name(unsigned int ring)
{
	return ring % 2 ? "sdma" : "gfx";
}

const char *plant_device_name(unsigned int ring)
{
	return ring / 2 ? "gpu1" : "gpu0";
}

static uint64_t after(uint64_t time_ns, uint64_t delay_ns)
{
	return time_ns == NEVER ? NEVER : time_ns + delay_ns;
}

static void choose_dependencies(struct plant *plant, struct planted_job *job, unsigned int index)
{
	unsigned int count = index ? plant_random(plant, PLANT_DEPENDENCIES + 1) : 0;

	job->ready_ns = job->queued_ns;
	while (job->dependency_count < count) {
		unsigned int other = index - 1 - plant_random(plant, MIN(index, 20));
		const struct planted_job *needed = &plant->jobs[other];
		bool same_ring = needed->ring == job->ring && needed->fate != FATE_KILLED;

		job->dependencies[job->dependency_count++] = other;
		job->ready_ns = MAX(job->ready_ns, same_ring ? needed->run_ns : needed->ended_ns);
	}
}

/* An entity's jobs keep their order; a ring passes over one that is not ready. */
static void run_job(struct plant *plant, struct planted_job *job, struct lane *entity,
		    struct lane *ring)
{
	uint64_t delay_ns = STEPS(plant, 50), length_ns = STEPS(plant, 900);
	uint64_t free_ns = MAX(job->ready_ns, entity->run_ns);

	job->run_ns = job->began_ns = job->ended_ns = NEVER;
	if (job->fate == FATE_KILLED) {
		job->ended_ns = after(MAX(free_ns, entity->done_ns), delay_ns);
	} else if (free_ns != NEVER) {
		job->run_ns = ring->run_ns = MAX(free_ns, ring->run_ns) + delay_ns;
		job->began_ns = MAX(job->run_ns, ring->done_ns);
		job->ended_ns = job->fate == FATE_HUNG ? NEVER : after(job->began_ns, length_ns);
		ring->done_ns = job->ended_ns;
	}
	entity->run_ns = job->fate == FATE_KILLED ? job->ended_ns : job->run_ns;
	entity->done_ns = job->ended_ns;
}

static struct fact *add(struct plant *plant, enum fact_kind kind, uint64_t time_ns, uint64_t fence)
{
	static struct fact unused;
	struct fact *fact = time_ns == NEVER ? &unused : &plant->facts[plant->fact_count++];

	*fact = fact_new(kind, time_ns);
	fact->cpu = plant_random(plant, PLANT_CPUS);
	fact->fence = fence;
	fact->tid = 100 + fence_context(fence);
	fact->comm = "app";
	return fact;
}

/* The old events name a job by a pointer, which is used again, and by a number. */
static struct fact *add_scheduler(struct plant *plant, enum fact_kind kind, uint64_t time_ns,
				  const struct planted_job *job)
{
	struct fact *fact = add(plant, kind, time_ns, job->id);

	fact->flags = FACT_SCHEDULER;
	fact->timeline = plant_ring_name(job->ring);
	if (!plant->old_scheduler) {
		fact->device = plant_device_name(job->ring);
		return fact;
	}
	fact->fence = UNKNOWN;
	fact->job_number = job - plant->jobs;
	fact->handle = kind == FACT_JOB_DEPENDS ? UNKNOWN : 0xffff0000 + fact->job_number * 64;
	return fact;
}

static void tell(struct plant *plant, const struct planted_job *job)
{
	if (plant->old_scheduler)
		add(plant, FACT_JOB_DEVICE, job->queued_ns - 1, job->id)->device =
			plant_device_name(job->ring);
	add_scheduler(plant, FACT_JOB_QUEUE, job->queued_ns, job);
	for (unsigned int i = 0; i < job->dependency_count; i++)
		add_scheduler(plant, FACT_JOB_DEPENDS, job->queued_ns + 1 + i, job)->other =
			plant->jobs[job->dependencies[i]].id;
	add_scheduler(plant, FACT_JOB_RUN, job->run_ns, job);
	if (job->ended_ns == NEVER)
		return;
	if (job->fate == FATE_TIMED_OUT)
		add(plant, FACT_JOB_TIMEOUT, job->ended_ns - 1, job->id);
	if (job->fate != FATE_KILLED)
		add_scheduler(plant, FACT_JOB_DONE, job->ended_ns, job);
	add(plant, FACT_SIGNALED, job->ended_ns + (job->fate != FATE_KILLED), job->id);
	if (job->fate != FATE_DONE)
		add(plant, FACT_ERROR, job->ended_ns + 2, job->id)->value = 5;
}

static enum fate choose_fate(struct plant *plant, unsigned int index, bool may_hang)
{
	static const enum fate odd[] = { FATE_FAILED, FATE_TIMED_OUT, FATE_KILLED };
	unsigned int draw = plant_random(plant, 40);

	if (may_hang && index > PLANT_JOBS - 30 && draw == 39)
		return FATE_HUNG;
	return draw < ARRAY_SIZE(odd) ? odd[draw] : FATE_DONE;
}

static int by_time(const void *left, const void *right)
{
	const struct fact *a = left, *b = right;

	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

void plant_grow(struct plant *plant, uint64_t seed)
{
	struct lane rings[PLANT_RINGS] = { 0 }, entities[ENTITIES] = { 0 };
	/* Close to the wrap, so that each context passes it. */
	uint32_t seqnos[ENTITIES];
	uint64_t time_ns = NS_PER_S;

	memset(plant, 0, sizeof(*plant));
	memset(seqnos, 0xff, sizeof(seqnos));
	plant->random = seed;
	plant->old_scheduler = seed & 1;
	for (unsigned int index = 0; index < PLANT_JOBS; index++) {
		struct planted_job *job = &plant->jobs[index];
		unsigned int entity = plant_random(plant, ENTITIES);

		job->id = fence_id(11 + 2 * entity, ++seqnos[entity] - 10);
		job->ring = entity % PLANT_RINGS;
		job->fate = choose_fate(plant, index, seed & 2);
		job->queued_ns = time_ns += STEPS(plant, 500);
		choose_dependencies(plant, job, index);
		run_job(plant, job, &entities[entity], &rings[job->ring]);
		tell(plant, job);
	}
	qsort(plant->facts, plant->fact_count, sizeof(plant->facts[0]), by_time);
	plant->end_ns = plant->facts[plant->fact_count - 1].time_ns;
}
