/* What each event does to the model. */
#include <string.h>

#include "hyp/call_lines.h"
#include "hyp/model_parts.h"

/* No real stay comes near this; it is the return of a clock that dropped unseen. */
#define UNANCHORED_LIMIT_NS (500 * NS_PER_MS)
/* These have two callers, and a call costs as much as most of them do. */
#define EACH_EVENT static inline __attribute__((always_inline))

EACH_EVENT bool comes_from_host(enum hyp_reason reason)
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
		.pid = vcpu ? vcpu->tid : 0,
		.process = vcpu ? vcpu->span_process : 0,
		.cpu = cpu->number,
		.kind = kind,
	};
}

EACH_EVENT struct hyp_vcpu_tally *vcpu_of(struct hyp_model *model, struct hyp_cpu *cpu,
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
EACH_EVENT void end_time_away(struct hyp_model *model, struct hyp_cpu *cpu,
			      const struct hyp_edge *enter, struct interval time)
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

EACH_EVENT void take_enter(struct hyp_model *model, struct hyp_cpu *cpu,
			   const struct hyp_edge *event, uint64_t time_ns)
{
	end_time_away(model, cpu, event, (struct interval){ cpu->since_ns, time_ns });
	if (event->reason == HYP_REASON_GUEST_EXIT && event->vcpu) {
		struct hyp_vcpu_tally *vcpu = vcpu_of(model, cpu, event->vcpu, time_ns);

		((struct hyp_stay_sums *)rolling_at(&vcpu->sums, time_ns))->guest_exits++;
	}
	cpu->anchored |= event->reason != HYP_REASON_GUEST_EXIT;
	cpu->detail.detail = DETAIL_NONE;
	cpu->phase = HYP_PHASE_HYP;
}

/* NULL unless it was a hypercall that we can tell. */
static const struct hyp_stay_detail *join_call(const struct hyp_model *model, struct hyp_cpu *cpu,
					       enum hyp_reason exit, struct interval time)
{
	/* Its call site allows no probe, and no other hypercall leaves for a guest. */
	static const struct hyp_stay_detail runs_vcpu = { .name = "__kvm_vcpu_run" };
	const struct joined_call *call;

	if (cpu->detail.detail != DETAIL_HCALL &&
	    cpu->reason != model->tally.by_code[HYP_REASON_HVC])
		return NULL;
	if (exit == HYP_REASON_ERET_GUEST)
		return &runs_vcpu;
	call = hypercalls_join(model->calls, cpu->number, time, model->resolution_ns);
	if (!call)
		return NULL;
	if (!cpu->detail.detail)
		cpu->detail =
			(struct hyp_stay_detail){ DETAIL_PROBED,
						  { call->number, call->tid, call->call_ns } };
	cpu->detail.call = call;
	return &cpu->detail;
}

EACH_EVENT void end_stay(struct hyp_model *model, struct hyp_cpu *cpu, const struct hyp_edge *exit,
			 uint64_t time_ns)
{
	const struct hyp_stay stay = {
		{ cpu->since_ns, time_ns }, cpu->reason, cpu->number, cpu->tid ?: exit->vcpu
	};
	const struct hyp_stay_detail *detail = cpu->detail.detail ? &cpu->detail : NULL;
	struct hyp_cpu_sums *row;

	if (model->calls)
		detail = join_call(model, cpu, exit->reason, stay.time) ?: detail;
	rolling_add_span(&cpu->sums, COLUMN(hyp_ns), stay.time);
	row = row_at(cpu, time_ns);
	row->stays++;
	row->max_stay_ns = MAX(row->max_stay_ns, hyp_stay_ns(&stay));
	histogram_add(&cpu->lengths, hyp_stay_ns(&stay));
	hyp_tally_stay(&model->tally, &stay, vcpu_of(model, cpu, stay.tid, time_ns), detail);
}

EACH_EVENT void take_exit(struct hyp_model *model, struct hyp_cpu *cpu,
			  const struct hyp_edge *event, uint64_t time_ns)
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

/* Brings @cpu up to an event, and returns its time. */
EACH_EVENT uint64_t reach(struct hyp_model *model, struct hyp_cpu *cpu, uint64_t stamp_ns,
			  uint32_t resolution_ns)
{
	int64_t raw_ns = hyp_clock_unjump(stamp_ns, resolution_ns);
	bool steady = hyp_clock_advance(&cpu->clock, raw_ns, cpu->phase == HYP_PHASE_GUEST);
	uint64_t time_ns = hyp_clock_now(&cpu->clock);

	if (!cpu->anchored && cpu->phase == HYP_PHASE_HYP &&
	    time_ns - cpu->since_ns > UNANCHORED_LIMIT_NS)
		steady = false;
	if (!steady)
		hyp_cpu_take_clock_step(model, cpu, time_ns);
	if (cpu->phase < HYP_PHASE_HYP || cpu->lost || cpu->breaks != model->breaks)
		hyp_cpu_catch_up(model, cpu, time_ns);
	model->latest_ns = MAX(model->latest_ns, time_ns);
	return time_ns;
}

EACH_EVENT void take_edge(struct hyp_model *model, struct hyp_cpu *cpu,
			  const struct hyp_edge *event, uint64_t time_ns)
{
	if (event->enters)
		take_enter(model, cpu, event, time_ns);
	else
		take_exit(model, cpu, event, time_ns);
	row_at(cpu, time_ns)->events++;
	cpu->since_ns = time_ns;
	cpu->tid = event->vcpu;
}

static void take_inner(struct hyp_model *model, struct hyp_cpu *cpu, const struct hyp_event *event,
		       uint64_t time_ns)
{
	if (event->detail)
		hyp_tally_detail(&model->tally, event, time_ns);
	if (event->type == HYP_OTHER) {
		hyp_tally_other(&model->tally, event);
		return;
	}
	cpu->reason = hyp_tally_reason(&model->tally, event);
	cpu->detail = (struct hyp_stay_detail){ event->detail };
	memcpy(cpu->detail.arguments, event->arguments, sizeof(event->arguments));
}

uint64_t hyp_model_feed(struct hyp_model *model, const struct hyp_event *event)
{
	struct hyp_cpu *cpu;
	uint64_t time_ns;

	if (event->type == HYP_CALL_LINE) {
		model->odd_lines += !call_line_take(model, event);
		return event->time_ns & INT64_MAX;
	}
	cpu = cpu_of(model, event->cpu);
	if (event->type == HYP_LOST) {
		hyp_cpu_mark_loss(model, cpu, event->value);
		return hyp_clock_now(&cpu->clock);
	}
	time_ns = reach(model, cpu, event->time_ns, event->resolution_ns);
	model->events++;
	model->resolution_ns = MAX(model->resolution_ns, event->resolution_ns);

	if (event->type != HYP_ENTER && event->type != HYP_EXIT) {
		take_inner(model, cpu, event, time_ns);
		return time_ns;
	}
	take_edge(
		model, cpu,
		&(struct hyp_edge){ time_ns, event->vcpu, event->reason, event->type == HYP_ENTER },
		time_ns);
	if (event->type == HYP_ENTER)
		cpu->reason = model->tally.by_code[event->reason] ?:
				      hyp_tally_reason(&model->tally, event);
	model->names_reasons |= event->reason != HYP_REASON_NONE;
	model->names_vcpus |= event->names_vcpus;
	return time_ns;
}

static COLD struct hyp_reason_tally *add_reason(struct hyp_model *model, enum hyp_reason reason)
{
	return hyp_tally_reason(&model->tally,
				&(struct hyp_event){ .type = HYP_ENTER, .reason = reason });
}

void hyp_model_feed_edges(struct hyp_model *model, uint32_t number, const struct hyp_edge *edges,
			  size_t count)
{
	struct hyp_cpu *cpu = cpu_of(model, number);

	model->events += count;
	model->resolution_ns = MAX(model->resolution_ns, 1);
	model->names_reasons = model->names_vcpus = true;
	for (const struct hyp_edge *next = edges; next < edges + count; next++) {
		struct hyp_edge edge;

		if (cpu->phase == HYP_PHASE_HOST)
			next += hyp_take_plain_calls(model, cpu, next, edges + count - next - 1);
		edge = *next;
		take_edge(model, cpu, &edge, reach(model, cpu, edge.time_ns, 1));
		if (edge.enters)
			cpu->reason =
				model->tally.by_code[edge.reason] ?: add_reason(model, edge.reason);
	}
}
