/* plant.h: random job graphs, run on an imagined GPU, with the truth of each job. */
#pragma once

#include "fence/fact.h"

#define PLANT_JOBS 200
#define PLANT_RINGS 4 /* two on each device, under the same two names */
#define PLANT_CPUS 4
#define PLANT_DEPENDENCIES 3
#define PLANT_FACTS (PLANT_JOBS * 12)

enum fate { FATE_DONE, FATE_FAILED, FATE_TIMED_OUT, FATE_KILLED, FATE_HUNG };

/* A time of NEVER is a step that the job does not reach. */
struct planted_job {
	uint64_t id;
	unsigned int ring;
	enum fate fate;
	uint64_t queued_ns, ready_ns, run_ns, began_ns, ended_ns;
	unsigned int dependency_count;
	unsigned int dependencies[PLANT_DEPENDENCIES];
};

struct plant {
	uint64_t random;
	/* Events of before 6.17, with the BPF hook that names the device. */
	bool old_scheduler;
	struct planted_job jobs[PLANT_JOBS];
	struct fact facts[PLANT_FACTS]; /* in time order, on random CPUs */
	size_t fact_count;
	uint64_t end_ns;
};

void plant_grow(struct plant *plant, uint64_t seed);
unsigned int plant_random(struct plant *plant, unsigned int below);

const char *plant_ring_name(unsigned int ring);
const char *plant_device_name(unsigned int ring);
