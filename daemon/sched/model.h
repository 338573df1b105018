/* model.h: makes spans and answers of what the watches hold, whichever source fills them. */
#pragma once

#include "core/collector.h"
#include "sched/sched.h"

/* Shorter waits are the ordinary cost of a wake-up, and make no span. */
#define SCHED_LEAST_NS (50 * NS_PER_US)

struct sched_model {
	struct threads *threads;
	struct span_ring *spans;
	struct sched_listener listener;
	unsigned int sight;
	/* The source's: NULL for a CPU that it knows nothing of. */
	const struct cpu_runs *(*runs_of)(const void *source, uint32_t cpu);
	const void *source;
	bool infers_throttling;

	uint64_t lost_spans;
	uint64_t gaps;
	/* From the first loss to the last. */
	struct interval losses;
};

/* Takes what a change of @task's state ended. */
void sched_model_add(struct sched_model *model, const struct task_id *task,
		     const struct ended *ended, uint64_t least_ns);

void sched_model_lose(struct sched_model *model, struct interval when);

/* As sched_read_clock(). @open is given the stretches that have not ended. */
bool sched_model_read(const struct sched_model *model, const struct watch *watch, uint64_t now_ns,
		      struct thread_clock *clock, struct ended *open);

/* As in struct activity_source. @watch is NULL if the thread has none now. */
void sched_model_each(const struct sched_model *model, uint32_t tid, const struct watch *watch,
		      struct interval when, uint64_t now_ns, stretch_visit *visit, void *owner);
bool sched_model_knows_trouble(const struct sched_model *model, const struct watch *watch,
			       struct interval when);

/* Who had @cpu at the end of @seen, going by a switch within it. */
bool sched_model_on_cpu(const struct sched_model *model, uint32_t cpu, struct interval seen,
			struct other_thread *thread);
