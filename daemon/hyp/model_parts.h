/* model_parts.h: what the model's files share. */
#pragma once

#include "hyp/model.h"

#define COLUMN(member) offsetof(struct hyp_cpu_sums, member)

COLD struct hyp_cpu *hyp_cpu_add(struct hyp_model *model, uint32_t number);

/* Before @cpu's first event, and its first after a loss or a pause. */
COLD void hyp_cpu_catch_up(struct hyp_model *model, struct hyp_cpu *cpu, uint64_t time_ns);

COLD void hyp_cpu_take_clock_step(struct hyp_model *model, struct hyp_cpu *cpu, uint64_t time_ns);

/* @count may be UNKNOWN. */
COLD void hyp_cpu_mark_loss(struct hyp_model *model, struct hyp_cpu *cpu, uint64_t count);

/* Takes the first of @count edges, for as long as they are plain. Returns how many. */
size_t hyp_take_plain_calls(struct hyp_model *model, struct hyp_cpu *cpu,
			    const struct hyp_edge *edges, size_t count);

static inline struct hyp_cpu *cpu_of(struct hyp_model *model, uint32_t number)
{
	return model->cpus[number] ?: hyp_cpu_add(model, number);
}

static inline struct hyp_cpu_sums *row_at(struct hyp_cpu *cpu, uint64_t time_ns)
{
	return rolling_at(&cpu->sums, time_ns);
}
