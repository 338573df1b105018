/* The time that events do not tell of: silence, losses, pauses, and what has settled. */
#include "hyp/model.h"

#include "core/memory.h"
#include "hyp/model_parts.h"

struct hyp_model *hyp_model_new(struct span_ring *spans, const struct environment *environment)
{
	struct hyp_model *model = memory_reserve(sizeof(*model));

	hyp_tally_init(&model->tally, spans);
	model->tally.environment = environment;
	model->started_ns = NEVER;
	return model;
}

void hyp_model_free(struct hyp_model *model)
{
	if (!model)
		return;
	for (size_t i = 0; i < model->cpu_end; i++)
		memory_release(model->cpus[i], sizeof(*model->cpus[i]));
	hypercalls_free(model->calls);
	hyp_tally_release(&model->tally);
	memory_release(model, sizeof(*model));
}

struct hypercalls *hyp_model_calls(struct hyp_model *model)
{
	const struct hyp_tally *tally = &model->tally;

	if (!model->calls)
		model->calls =
			hypercalls_new(&tally->names, tally->spans,
				       tally->environment ? tally->environment->threads : NULL);
	return model->calls;
}

struct hyp_cpu *hyp_cpu_add(struct hyp_model *model, uint32_t number)
{
	struct hyp_cpu *cpu = memory_reserve(sizeof(*cpu));

	cpu->number = number;
	cpu->phase = model->live ? HYP_PHASE_BLIND : HYP_PHASE_FRESH;
	cpu->since_ns = model->started_ns;
	cpu->breaks = model->breaks;
	rolling_init(&cpu->sums, cpu->rows, sizeof(cpu->rows[0]), 1);
	model->cpus[number] = cpu;
	model->cpu_end = MAX(model->cpu_end, number + 1);
	return cpu;
}

/* Whatever was under way has an end that we did not see. */
static void go_blind(struct hyp_cpu *cpu, uint64_t time_ns)
{
	row_at(cpu, time_ns)->unpaired += cpu->phase == HYP_PHASE_HYP;
	cpu->phase = HYP_PHASE_BLIND;
}

static void add_gap_span(struct hyp_model *model, uint16_t cpu, struct interval time,
			 const char *reason, uint64_t lost_events)
{
	*span_ring_add(model->tally.spans) = (struct span){
		.start_ns = MIN(time.from_ns, time.to_ns),
		.end_ns = time.to_ns,
		.values = { lost_events },
		.label = span_ring_name(model->tally.spans, reason),
		.cpu = cpu,
		.kind = HYP_SPAN_GAP,
	};
}

static void take_loss(struct hyp_model *model, struct hyp_cpu *cpu, uint64_t time_ns)
{
	row_at(cpu, time_ns)->lost_events += cpu->lost_events;
	row_at(cpu, time_ns)->gaps++;
	add_gap_span(model, cpu->number, (struct interval){ cpu->since_ns, time_ns }, "lost",
		     cpu->lost_events ?: UNKNOWN);
	go_blind(cpu, time_ns);
	cpu->anchored = cpu->lost = false;
	cpu->lost_events = 0;
}

uint64_t hyp_model_silent_until(const struct hyp_model *model, const struct hyp_cpu *cpu)
{
	return MIN(model->settled_ns,
		   cpu->breaks == model->breaks ? NEVER : model->pause_earliest_ns);
}

size_t hyp_model_open_column(const struct hyp_model *model, const struct hyp_cpu *cpu)
{
	switch (cpu->lost ? HYP_PHASE_BLIND : cpu->phase) {
	case HYP_PHASE_FRESH:
		/* A guest's CPU would have had a timer tick by now. */
		return model->live ? COLUMN(host_ns) : 0;
	case HYP_PHASE_HOST:
		return COLUMN(host_ns);
	case HYP_PHASE_OUTSIDE:
		return COLUMN(outside_ns);
	case HYP_PHASE_FIRMWARE:
		return model->live ? COLUMN(firmware_ns) : 0;
	case HYP_PHASE_GUEST:
		return model->live ? COLUMN(guest_ns) : 0;
	default:
		return 0;
	}
}

/*
 * Reports have shown the time since the last event up to settled_ns. Before a gap
 * it is booked for good, or a counter would go down and monitors see a restart.
 */
static void close_open_time(struct hyp_model *model, struct hyp_cpu *cpu, uint64_t time_ns)
{
	size_t column = hyp_model_open_column(model, cpu);

	if (!model->live || !column || time_ns <= cpu->since_ns)
		return;
	rolling_add_span(&cpu->sums, column, (struct interval){ cpu->since_ns, time_ns });
	cpu->since_ns = time_ns;
}

/* Takes @cpu through the model's pause, once its events from before that are in. */
static void pass_pause(struct hyp_model *model, struct hyp_cpu *cpu)
{
	close_open_time(model, cpu, model->pause_earliest_ns);
	row_at(cpu, model->pause.from_ns)->gaps++;
	go_blind(cpu, model->pause.from_ns);
	cpu->anchored = false;
	cpu->breaks = model->breaks;
	if (model->pause.to_ns != NEVER) {
		cpu->phase = HYP_PHASE_FRESH;
		cpu->since_ns = model->pause.to_ns;
	}
}

void hyp_cpu_take_clock_step(struct hyp_model *model, struct hyp_cpu *cpu, uint64_t time_ns)
{
	close_open_time(model, cpu, hyp_model_silent_until(model, cpu));
	row_at(cpu, time_ns)->clock_steps++;
	go_blind(cpu, time_ns);
}

void hyp_cpu_catch_up(struct hyp_model *model, struct hyp_cpu *cpu, uint64_t time_ns)
{
	model->started_ns = MIN(model->started_ns, time_ns);
	cpu->since_ns = MIN(cpu->since_ns, time_ns);
	if (cpu->lost)
		take_loss(model, cpu, time_ns);
	if (cpu->breaks != model->breaks && time_ns > model->pause.from_ns) {
		pass_pause(model, cpu);
		cpu->since_ns = MIN(cpu->since_ns, time_ns);
	}
}

void hyp_cpu_mark_loss(struct hyp_model *model, struct hyp_cpu *cpu, uint64_t count)
{
	close_open_time(model, cpu, hyp_model_silent_until(model, cpu));
	cpu->lost_events += count == UNKNOWN ? 0 : count;
	cpu->lost = true;
}

void hyp_model_watch(struct hyp_model *model, uint32_t number, uint64_t time_ns)
{
	struct hyp_cpu *cpu;

	model->live = true;
	model->started_ns = MIN(model->started_ns, time_ns);
	cpu = cpu_of(model, number);
	if (cpu->phase == HYP_PHASE_BLIND && !cpu->lost) {
		cpu->phase = HYP_PHASE_FRESH;
		cpu->since_ns = time_ns;
	}
}

void hyp_model_count_hotplug(struct hyp_model *model, uint32_t cpu, uint64_t time_ns)
{
	row_at(cpu_of(model, cpu), time_ns)->hotplugs++;
}

static void pass_pause_on_all(struct hyp_model *model)
{
	for (size_t i = 0; i < model->cpu_end; i++)
		if (model->cpus[i] && model->cpus[i]->breaks != model->breaks)
			pass_pause(model, model->cpus[i]);
}

void hyp_model_pause(struct hyp_model *model, struct interval start, const char *reason)
{
	if (model->pause.to_ns == NEVER || model->started_ns == NEVER)
		return;
	pass_pause_on_all(model);
	model->pause = (struct interval){ start.to_ns, NEVER };
	/* What reports have shown is not taken back. */
	model->pause_earliest_ns = MIN(MAX(start.from_ns, model->settled_ns), start.to_ns);
	model->pause_told_ns = start.to_ns;
	model->pause_reason = reason;
	model->breaks++;
}

static void tell_of_pause(struct hyp_model *model, uint64_t until_ns)
{
	add_gap_span(model, SPAN_NO_CPU, (struct interval){ model->pause_told_ns, until_ns },
		     model->pause_reason, UNKNOWN);
	model->pause_told_ns = until_ns;
}

void hyp_model_resume(struct hyp_model *model, uint64_t time_ns)
{
	if (model->pause.to_ns != NEVER)
		return;
	model->pause.to_ns = time_ns;
	tell_of_pause(model, time_ns);
	for (size_t i = 0; i < model->cpu_end; i++)
		if (model->cpus[i] && model->cpus[i]->breaks == model->breaks)
			hyp_model_watch(model, i, time_ns);
}

static void sum_second(struct hyp_model *model, uint64_t second)
{
	struct hyp_stay_sums sum = { 0 };

	for (size_t i = 0; i < model->tally.reason_count; i++) {
		const struct rolling *sums = &model->tally.reasons[i]->sums;
		const void *row = rolling_find(sums, second);

		if (row)
			rolling_merge_row(sums, &sum, row);
	}
	if (sum.stays)
		*span_ring_add(model->tally.spans) = (struct span){
			.start_ns = second * NS_PER_S,
			.end_ns = (second + 1) * NS_PER_S,
			.values = { sum.stays, sum.hyp_ns, sum.max_stay_ns },
			.cpu = SPAN_NO_CPU,
			.kind = HYP_SPAN_SECOND,
		};
}

static void sum_seconds_before(struct hyp_model *model, uint64_t end)
{
	model->summed_second = MAX(model->summed_second, end - MIN(end, WINDOW_SLOTS));
	for (; model->summed_second < end; model->summed_second++)
		sum_second(model, model->summed_second);
}

void hyp_model_expect_more(struct hyp_model *model, uint32_t number, bool more)
{
	struct hyp_cpu *cpu = cpu_of(model, number);

	cpu->behind = more;
	cpu->behind_at_ns = 0;
}

/* A full read may also have been the last, so a silent pipe holds nothing up for long. */
static uint64_t hold_for_readers(struct hyp_model *model, uint64_t settled_ns)
{
	uint64_t held_ns = settled_ns;

	for (size_t i = 0; i < model->cpu_end; i++) {
		struct hyp_cpu *cpu = model->cpus[i];

		if (!cpu || !cpu->behind)
			continue;
		cpu->behind_at_ns = cpu->behind_at_ns ?: settled_ns;
		cpu->behind = settled_ns < cpu->behind_at_ns + NS_PER_S;
		if (cpu->behind)
			held_ns = MIN(held_ns, hyp_clock_now(&cpu->clock));
	}
	return held_ns;
}

uint64_t hyp_model_settle(struct hyp_model *model, uint64_t settled_ns)
{
	uint64_t latest_second = model->latest_ns / NS_PER_S;
	uint64_t held_ns = hold_for_readers(model, settled_ns);

	model->settled_ns = MAX(model->settled_ns, held_ns);
	if (model->settled_ns > model->pause.from_ns)
		pass_pause_on_all(model);
	/* An export amid a long pause must not show it as a quiet time. */
	if (model->pause.to_ns == NEVER && model->settled_ns >= model->pause_told_ns + NS_PER_S)
		tell_of_pause(model, model->settled_ns);
	sum_seconds_before(model, MIN(model->settled_ns / NS_PER_S, latest_second + 1));
	if (!model->events || model->summed_second > latest_second)
		return NEVER;
	return (settled_ns / NS_PER_S + 1) * NS_PER_S;
}

void hyp_model_finish(struct hyp_model *model, uint64_t end_ns)
{
	for (size_t i = 0; i < model->cpu_end; i++)
		if (model->cpus[i] && model->cpus[i]->lost)
			take_loss(model, model->cpus[i], model->latest_ns);
	sum_seconds_before(model, model->latest_ns / NS_PER_S + 1);
	model->settled_ns = end_ns;
}
