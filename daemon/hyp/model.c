#include "hyp/model.h"

#include "base/memory.h"

/* No real stay comes near this; it is the return of a clock that dropped unseen. */
#define UNANCHORED_LIMIT_NS (500 * NS_PER_MS)

#define COLUMN(member) offsetof(struct hyp_cpu_sums, member)

struct hyp_model *hyp_model_new(struct span_ring *spans, void (*identify)(struct hyp_identity *))
{
	struct hyp_model *model = memory_reserve(sizeof(*model));

	hyp_tally_init(&model->tally, spans);
	model->tally.identify = identify;
	model->started_ns = NEVER;
	return model;
}

void hyp_model_free(struct hyp_model *model)
{
	if (!model)
		return;
	for (size_t i = 0; i < model->cpu_end; i++)
		memory_release(model->cpus[i], sizeof(*model->cpus[i]));
	hyp_tally_release(&model->tally);
	memory_release(model, sizeof(*model));
}

static struct hyp_cpu *add_cpu(struct hyp_model *model, uint32_t number)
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

static inline struct hyp_cpu *cpu_of(struct hyp_model *model, uint32_t number)
{
	return model->cpus[number] ?: add_cpu(model, number);
}

static inline struct hyp_cpu_sums *row_at(struct hyp_cpu *cpu, uint64_t time_ns)
{
	return rolling_at(&cpu->sums, time_ns);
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
	close_open_time(model, cpu, model->pause.from_ns);
	row_at(cpu, model->pause.from_ns)->gaps++;
	go_blind(cpu, model->pause.from_ns);
	cpu->anchored = false;
	cpu->breaks = model->breaks;
	if (model->pause.to_ns != NEVER) {
		cpu->phase = HYP_PHASE_FRESH;
		cpu->since_ns = model->pause.to_ns;
	}
}

static inline bool comes_from_host(enum hyp_reason reason)
{
	return reason == HYP_REASON_HVC || reason == HYP_REASON_HOST_ABORT ||
	       reason == HYP_REASON_SYS;
}

static void add_away_span(struct hyp_model *model, const struct hyp_cpu *cpu, struct interval time,
			  enum hyp_span_kind kind, const struct hyp_vcpu_tally *vcpu)
{
	*span_ring_add(model->tally.spans) = (struct span){
		.start_ns = time.from_ns,
		.end_ns = time.to_ns,
		.pid = vcpu ? vcpu->identity.tid : 0,
		.process = vcpu ? vcpu->span_process : 0,
		.cpu = cpu->number,
		.kind = kind,
	};
}

static inline struct hyp_vcpu_tally *vcpu_of(struct hyp_model *model, struct hyp_cpu *cpu,
					     uint32_t tid, uint64_t time_ns)
{
	return tid ? hyp_tally_vcpu(&model->tally, tid, time_ns, &cpu->vcpu_cache) : NULL;
}

static void end_guest_run(struct hyp_model *model, struct hyp_cpu *cpu, struct interval time)
{
	struct hyp_vcpu_tally *vcpu = vcpu_of(model, cpu, cpu->tid, time.to_ns);

	rolling_add_span(&cpu->sums, COLUMN(guest_ns), time);
	if (vcpu)
		rolling_add_span(&vcpu->sums, offsetof(struct hyp_stay_sums, guest_ns), time);
	add_away_span(model, cpu, time, HYP_SPAN_GUEST, vcpu);
}

/* The exit named the time that this enter ends. */
static inline void end_time_away(struct hyp_model *model, struct hyp_cpu *cpu,
				 const struct hyp_event *enter, struct interval time)
{
	bool fresh = cpu->phase == HYP_PHASE_FRESH;

	if (cpu->phase == HYP_PHASE_HOST || (fresh && comes_from_host(enter->reason))) {
		rolling_add_span(&cpu->sums, COLUMN(host_ns), time);
	} else if (cpu->phase == HYP_PHASE_GUEST && !comes_from_host(enter->reason)) {
		end_guest_run(model, cpu, time);
	} else if (cpu->phase == HYP_PHASE_FIRMWARE) {
		rolling_add_span(&cpu->sums, COLUMN(firmware_ns), time);
		add_away_span(model, cpu, time, HYP_SPAN_FIRMWARE, NULL);
	} else if (cpu->phase == HYP_PHASE_OUTSIDE || fresh) {
		rolling_add_span(&cpu->sums, COLUMN(outside_ns), time);
	} else if (cpu->phase == HYP_PHASE_HYP) {
		row_at(cpu, time.to_ns)->unpaired++;
	}
}

static inline void take_enter(struct hyp_model *model, struct hyp_cpu *cpu,
			      const struct hyp_event *event, uint64_t time_ns)
{
	end_time_away(model, cpu, event, (struct interval){ cpu->since_ns, time_ns });
	if (event->reason == HYP_REASON_GUEST_EXIT && event->vcpu) {
		struct hyp_vcpu_tally *vcpu = vcpu_of(model, cpu, event->vcpu, time_ns);

		((struct hyp_stay_sums *)rolling_at(&vcpu->sums, time_ns))->guest_exits++;
	}
	cpu->anchored |= event->reason != HYP_REASON_GUEST_EXIT;
	cpu->reason = model->tally.by_code[event->reason] ?: hyp_tally_reason(&model->tally, event);
	cpu->phase = HYP_PHASE_HYP;
}

static inline void end_stay(struct hyp_model *model, struct hyp_cpu *cpu,
			    const struct hyp_event *exit, uint64_t time_ns)
{
	const struct hyp_stay stay = {
		{ cpu->since_ns, time_ns }, cpu->reason, cpu->number, cpu->tid ?: exit->vcpu
	};
	struct hyp_cpu_sums *row;

	rolling_add_span(&cpu->sums, COLUMN(hyp_ns), stay.time);
	row = row_at(cpu, time_ns);
	row->stays++;
	row->max_stay_ns = MAX(row->max_stay_ns, hyp_stay_ns(&stay));
	histogram_add(&cpu->lengths, hyp_stay_ns(&stay));
	hyp_tally_stay(&model->tally, &stay, vcpu_of(model, cpu, stay.tid, time_ns));
}

static inline void take_exit(struct hyp_model *model, struct hyp_cpu *cpu,
			     const struct hyp_event *event, uint64_t time_ns)
{
	static const uint8_t phases[HYP_REASON_COUNT] = {
		[HYP_REASON_ERET_HOST] = HYP_PHASE_HOST,
		[HYP_REASON_PSCI] = HYP_PHASE_HOST,
		[HYP_REASON_ERET_GUEST] = HYP_PHASE_GUEST,
		[HYP_REASON_SMC] = HYP_PHASE_FIRMWARE,
	};

	/* Tracing is switched on by a hypercall, so an exit can come first. */
	if (cpu->phase == HYP_PHASE_HYP)
		end_stay(model, cpu, event, time_ns);
	else
		row_at(cpu, time_ns)->unpaired++;
	cpu->phase = phases[event->reason] ?: HYP_PHASE_OUTSIDE;
}

static inline uint64_t read_clock(struct hyp_model *model, struct hyp_cpu *cpu,
				  const struct hyp_event *event)
{
	int64_t raw_ns = hyp_clock_unjump(event->time_ns, event->resolution_ns);
	bool steady = hyp_clock_advance(&cpu->clock, raw_ns, cpu->phase == HYP_PHASE_GUEST);
	uint64_t time_ns = hyp_clock_now(&cpu->clock);

	if (!cpu->anchored && cpu->phase == HYP_PHASE_HYP &&
	    time_ns - cpu->since_ns > UNANCHORED_LIMIT_NS)
		steady = false;
	if (!steady) {
		close_open_time(model, cpu, model->settled_ns);
		row_at(cpu, time_ns)->clock_steps++;
		go_blind(cpu, time_ns);
	}
	return time_ns;
}

/* All that is rare before an event: its CPU's first, or the first after a loss or a pause. */
static void catch_up(struct hyp_model *model, struct hyp_cpu *cpu, uint64_t time_ns)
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

uint64_t hyp_model_feed(struct hyp_model *model, const struct hyp_event *event)
{
	struct hyp_cpu *cpu = cpu_of(model, event->cpu);
	uint64_t time_ns;

	if (event->type == HYP_LOST) {
		close_open_time(model, cpu, model->settled_ns);
		cpu->lost_events += event->value == UNKNOWN ? 0 : event->value;
		cpu->lost = true;
		return hyp_clock_now(&cpu->clock);
	}
	time_ns = read_clock(model, cpu, event);
	if (cpu->phase < HYP_PHASE_HYP || cpu->lost || cpu->breaks != model->breaks)
		catch_up(model, cpu, time_ns);
	model->events++;
	model->latest_ns = MAX(model->latest_ns, time_ns);
	model->resolution_ns = MAX(model->resolution_ns, event->resolution_ns);

	if (event->type == HYP_OTHER) {
		hyp_tally_other(&model->tally, event);
	} else if (event->type != HYP_ENTER && event->type != HYP_EXIT) {
		cpu->reason = hyp_tally_reason(&model->tally, event);
	} else {
		if (event->type == HYP_ENTER)
			take_enter(model, cpu, event, time_ns);
		else
			take_exit(model, cpu, event, time_ns);
		row_at(cpu, time_ns)->events++;
		cpu->since_ns = time_ns;
		cpu->tid = event->vcpu;
		model->names_reasons |= event->reason != HYP_REASON_NONE;
		model->names_vcpus |= event->names_vcpus;
	}
	return time_ns;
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

void hyp_model_pause(struct hyp_model *model, uint64_t time_ns, const char *reason)
{
	if (model->pause.to_ns == NEVER || model->started_ns == NEVER)
		return;
	pass_pause_on_all(model);
	model->pause = (struct interval){ time_ns, NEVER };
	model->pause_reason = reason;
	model->breaks++;
}

void hyp_model_resume(struct hyp_model *model, uint64_t time_ns)
{
	if (model->pause.to_ns != NEVER)
		return;
	model->pause.to_ns = time_ns;
	add_gap_span(model, SPAN_NO_CPU, model->pause, model->pause_reason, UNKNOWN);
	for (size_t i = 0; i < model->cpu_end; i++)
		if (model->cpus[i] && model->cpus[i]->breaks == model->breaks)
			hyp_model_watch(model, i, time_ns);
}

static void sum_second(struct hyp_model *model, uint64_t second)
{
	struct hyp_stay_sums sum = { 0 };

	for (size_t i = 0; i < model->tally.reason_count; i++) {
		const struct hyp_reason_tally *reason = model->tally.reasons[i];

		if (reason->sums.seconds[second % WINDOW_SLOTS] == second)
			rolling_merge_row(&reason->sums, &sum,
					  &reason->rows[second % WINDOW_SLOTS]);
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
