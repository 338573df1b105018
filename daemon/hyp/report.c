#include "hyp/report.h"

#include <math.h>
#include <string.h>

#include "common/text.h"
#include "core/memory.h"

#define RATE_LEAST_STAYS 10
#define RATE_LEAST_COVERAGE 0.01

struct hyp_reporter {
	const struct hyp_model *model;
	struct hyp_report report;
	/* By window: stays a second for each stay counted, and the time a mean CPU was seen. */
	double rate_per_stay[WINDOW_COUNT];
	uint64_t mean_covered_ns[WINDOW_COUNT];
	struct histogram all[WINDOW_COUNT];
	struct histogram scratch[WINDOW_COUNT];
	struct hyp_stay_report longest[2][HYP_LONGEST];
	struct hyp_reason_report reasons[HYP_REASON_LIMIT + 1];
	struct hyp_aborts aborts;
	struct hyp_cpu_report cpus[CPU_LIMIT];
};

static const struct quantiles no_quantiles = { UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN };

struct hyp_reporter *hyp_reporter_new(void)
{
	return memory_reserve(sizeof(struct hyp_reporter));
}

void hyp_reporter_free(struct hyp_reporter *reporter)
{
	memory_release(reporter, sizeof(*reporter));
}

static struct quantiles quantiles_of(const struct hyp_model *model, const struct histogram *lengths)
{
	return histogram_quantiles(lengths, model->resolution_ns ?: 1);
}

static uint64_t elapsed_ns(const struct hyp_model *model, enum window window, uint64_t last_ns)
{
	struct interval run = { model->started_ns, MAX(model->settled_ns, last_ns) };

	return window_overlap_ns(window, model->settled_ns, run);
}

/* Shares and rates are of the time that was seen, so a gap does not pull them down. */
static void derive_residency(const struct hyp_model *model, struct hyp_residency *residency,
			     uint64_t whole_ns)
{
	struct hyp_cpu_sums *sums = &residency->sums;
	uint64_t covered_ns = sums->hyp_ns + sums->host_ns + sums->guest_ns + sums->firmware_ns +
			      sums->outside_ns;

	if (!model->names_reasons)
		sums->host_ns = sums->guest_ns = sums->firmware_ns = UNKNOWN;
	if (!model->live)
		sums->hotplugs = UNKNOWN;
	if (!sums->stays)
		sums->max_stay_ns = covered_ns ? 0 : UNKNOWN;
	residency->covered_ns = covered_ns;
	/* After a small step back, a few microseconds have passed twice. */
	residency->coverage = ratio(MIN(covered_ns, whole_ns), whole_ns);
	residency->hyp_share = ratio(sums->hyp_ns, covered_ns);
	residency->guest_share = ratio(sums->guest_ns, covered_ns);
	residency->firmware_share = ratio(sums->firmware_ns, covered_ns);
	residency->host_share = ratio(sums->host_ns, covered_ns);
}

static void read_cpu(const struct hyp_model *model, const struct hyp_cpu *cpu,
		     struct hyp_cpu_sums sums[WINDOW_COUNT])
{
	struct interval open = { cpu->since_ns, hyp_model_silent_until(model, cpu) };
	size_t column = hyp_model_open_column(model, cpu);

	rolling_read(&cpu->sums, model->settled_ns, sums);
	sums[WINDOW_TOTAL].lost_events += cpu->lost_events;
	for (enum window window = 0; column && window < WINDOW_COUNT; window++)
		*(uint64_t *)((char *)&sums[window] + column) +=
			window_overlap_ns(window, model->settled_ns, open);
}

/* A CPU that was seen only for the length of one stay does not make 50,000 a second. */
static bool has_rate(const struct hyp_residency *cpu)
{
	return cpu->covered_ns &&
	       (cpu->sums.stays >= RATE_LEAST_STAYS || cpu->coverage >= RATE_LEAST_COVERAGE);
}

static void report_cpu(struct hyp_reporter *reporter, const struct hyp_cpu *cpu,
		       struct hyp_cpu_report *out, uint64_t whole_ns[WINDOW_COUNT])
{
	const struct hyp_model *model = reporter->model;
	struct hyp_cpu_sums sums[WINDOW_COUNT];

	read_cpu(model, cpu, sums);
	out->cpu = cpu->number;
	for (enum window window = 0; window < WINDOW_COUNT; window++) {
		struct hyp_residency *all = &reporter->report.windows[window];
		struct hyp_residency *own = &out->windows[window];
		uint64_t own_ns =
			elapsed_ns(model, window, cpu->since_ns == NEVER ? 0 : cpu->since_ns);

		rolling_merge_row(&cpu->sums, &all->sums, &sums[window]);
		whole_ns[window] += own_ns;
		own->sums = sums[window];
		derive_residency(model, own, own_ns);
		own->stays_per_second =
			has_rate(own) ? ratio(own->sums.stays, own->covered_ns) * NS_PER_S : NAN;
		own->lengths =
			window == WINDOW_TOTAL ? quantiles_of(model, &cpu->lengths) : no_quantiles;
		if (has_rate(own))
			all->stays_per_second += own->stays_per_second;
		else if (own_ns)
			all->stays_per_second += ratio(own->sums.stays, own_ns) * NS_PER_S;
	}
}

static void report_cpus(struct hyp_reporter *reporter)
{
	const struct hyp_model *model = reporter->model;
	uint64_t whole_ns[WINDOW_COUNT] = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < model->cpu_end; i++)
		if (model->cpus[i])
			report_cpu(reporter, model->cpus[i], &reporter->cpus[count++], whole_ns);
	reporter->report.cpus = (struct field_list){ reporter->cpus, count };

	for (enum window window = 0; window < WINDOW_COUNT; window++) {
		struct hyp_residency *all = &reporter->report.windows[window];

		derive_residency(model, all, whole_ns[window]);
		if (!all->covered_ns)
			all->stays_per_second = NAN;
		reporter->rate_per_stay[window] =
			all->stays_per_second / (double)MAX(all->sums.stays, 1);
		reporter->mean_covered_ns[window] = all->covered_ns / MAX(count, 1);
	}
}

static void derive_part(const struct hyp_reporter *reporter, enum window window,
			struct hyp_part *part, uint64_t whole_ns)
{
	part->hyp_share = ratio(part->sums.hyp_ns, whole_ns);
	part->guest_share = ratio(part->sums.guest_ns, whole_ns);
	part->stays_per_second = (double)part->sums.stays * reporter->rate_per_stay[window];
}

static void report_reason(struct hyp_reporter *reporter, const struct hyp_reason_tally *reason,
			  struct hyp_reason_report *out)
{
	const struct hyp_model *model = reporter->model;
	struct hyp_stay_sums sums[WINDOW_COUNT];

	rolling_read(&reason->sums, model->settled_ns, sums);
	rolling_histogram_read(&reason->lengths, model->settled_ns, reporter->scratch);
	out->reason = reason->name;
	out->name = hyp_tally_name(&model->tally, reason->detail, reason->number);
	for (enum window window = 0; window < WINDOW_COUNT; window++) {
		struct hyp_part *part = &out->windows[window];

		part->sums = sums[window];
		part->lengths = quantiles_of(model, &reporter->scratch[window]);
		derive_part(reporter, window, part, reporter->report.windows[window].covered_ns);
		histogram_merge(&reporter->all[window], &reporter->scratch[window]);
	}
}

static void report_reasons(struct hyp_reporter *reporter)
{
	const struct hyp_tally *tally = &reporter->model->tally;
	size_t count = 0;

	memset(reporter->all, 0, sizeof(reporter->all));
	for (size_t i = 0; i < tally->reason_count; i++) {
		report_reason(reporter, tally->reasons[i], &reporter->reasons[count]);
		count += reporter->reasons[count].windows[WINDOW_TOTAL].sums.stays > 0;
	}
	for (enum window window = 0; window < WINDOW_COUNT; window++)
		reporter->report.windows[window].lengths =
			quantiles_of(reporter->model, &reporter->all[window]);
	reporter->report.reasons = (struct field_list){ reporter->reasons, count };
	reporter->report.lengths = &reporter->all[WINDOW_TOTAL];
}

void hyp_report_add_vcpu(const struct hyp_reporter *reporter, const struct hyp_vcpu_tally *vcpu,
			 struct hyp_part parts[WINDOW_COUNT], struct histogram *lengths)
{
	struct hyp_stay_sums sums[WINDOW_COUNT];

	rolling_read(&vcpu->sums, reporter->model->settled_ns, sums);
	histogram_merge(lengths, &vcpu->lengths);
	for (enum window window = 0; window < WINDOW_COUNT; window++) {
		rolling_merge_row(&vcpu->sums, &parts[window].sums, &sums[window]);
		derive_part(reporter, window, &parts[window], reporter->mean_covered_ns[window]);
		parts[window].lengths = window == WINDOW_TOTAL ?
						quantiles_of(reporter->model, lengths) :
						no_quantiles;
	}
}

static void name_stay(struct hyp_stay_report *stay, struct threads *threads)
{
	const struct thread *thread = threads_peek(threads, stay->tid);

	TEXT_SET(stay->process, thread->process);
	TEXT_SET(stay->vm, thread->vm);
}

static const char *name_of(const struct hyp_tally *tally, const struct hyp_stay *stay)
{
	for (size_t i = 0; i < ARRAY_SIZE(tally->stories); i++) {
		const struct span *span = &tally->stories[i].stay;

		if (span->name && span->start_ns == stay->time.from_ns && span->cpu == stay->cpu)
			return span_ring_text(tally->spans, span->name);
	}
	return hyp_tally_name(tally, stay->reason->detail, stay->reason->number);
}

static struct field_list report_stays(const struct hyp_model *model,
				      const struct hyp_stay stays[HYP_LONGEST],
				      struct hyp_stay_report out[HYP_LONGEST])
{
	size_t count = 0;

	for (; count < HYP_LONGEST && stays[count].reason; count++) {
		const struct hyp_stay *stay = &stays[count];

		out[count] = (struct hyp_stay_report){
			.start_ns = stay->time.from_ns,
			.duration_ns = hyp_stay_ns(stay),
			.cpu = stay->cpu,
			.reason = stay->reason->name,
			.name = name_of(&model->tally, stay),
			.tid = stay->tid ? stay->tid : UNKNOWN,
		};
		if (stay->tid && model->tally.environment)
			name_stay(&out[count], model->tally.environment->threads);
	}
	return (struct field_list){ out, count };
}

static void report_longest(struct hyp_reporter *reporter)
{
	const struct hyp_model *model = reporter->model;
	struct hyp_stay recent[HYP_LONGEST] = { 0 };

	for (size_t i = 0; i < WINDOW_SLOTS; i++) {
		const struct hyp_stay *stay = &model->tally.longest_of_second[i];

		if (stay->reason && stay->time.to_ns + 60 * NS_PER_S >= model->settled_ns)
			hyp_rank_stay(recent, stay);
	}
	reporter->report.longest = report_stays(model, model->tally.longest, reporter->longest[0]);
	reporter->report.longest_last_60s = report_stays(model, recent, reporter->longest[1]);
}

/* Where nothing is traced, the counter is all that is known of a CPU. */
static void list_untraced_cpus(struct hyp_reporter *reporter, size_t count)
{
	for (size_t cpu = 0; cpu < count; cpu++) {
		reporter->cpus[cpu].cpu = cpu;
		for (enum window window = 0; window < WINDOW_COUNT; window++)
			hyp_residency_clear(&reporter->cpus[cpu].windows[window]);
	}
	reporter->report.cpus = (struct field_list){ reporter->cpus, count };
}

static void add_el2(struct hyp_residency windows[WINDOW_COUNT], const struct el2 *el2,
		    unsigned int cpu, uint64_t now_ns)
{
	struct el2_window counted[WINDOW_COUNT];

	el2_read(el2, cpu, now_ns, counted);
	for (enum window window = 0; window < WINDOW_COUNT; window++) {
		windows[window].el2 = counted[window];
		if (windows[window].covered_ns == UNKNOWN)
			windows[window].hyp_share = counted[window].share;
	}
}

static void report_trace(struct hyp_reporter *reporter)
{
	const struct hyp_model *model = reporter->model;
	struct hyp_report *report = &reporter->report;

	report->resolution_ns = model->resolution_ns ?: UNKNOWN;
	report->odd_lines = model->odd_lines;
	report->other_events = (struct field_list){ model->tally.others, model->tally.other_count };
	report->invalid_hypercalls =
		model->tally.has_numbers ? model->tally.invalid_calls : UNKNOWN;
	report->aborts = hyp_aborts_list(&model->tally.aborts, &reporter->aborts);
	report_cpus(reporter);
	report_reasons(reporter);
	report_longest(reporter);
}

struct hyp_report *hyp_report(struct hyp_reporter *reporter, const struct hyp_model *model,
			      const struct el2 *el2, uint64_t now_ns)
{
	struct hyp_report *report = &reporter->report;
	/* First, as it takes in calls, which may push out the names that the rest borrows. */
	struct field_list hypercalls =
		model->calls ? hypercalls_report(model->calls, now_ns) : (struct field_list){ 0 };

	*report = (struct hyp_report){ 0 };
	reporter->model = model;
	/* A capture of other events has loss markers of the same form. */
	if (model->live || model->events) {
		report_trace(reporter);
	} else {
		field_clear(&hyp_report_fields, report);
		list_untraced_cpus(reporter, el2_cpu_count(el2));
	}
	report->hypercalls = hypercalls;
	report->lost_hypercalls = model->calls ? model->lost_calls : UNKNOWN;
	add_el2(report->windows, el2, EL2_ALL_CPUS, now_ns);
	for (size_t i = 0; i < report->cpus.count; i++)
		add_el2(reporter->cpus[i].windows, el2, reporter->cpus[i].cpu, now_ns);
	return report;
}
