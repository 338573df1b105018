/* The tables that describe the structs of report.h. */
#include "hyp/report.h"

#define SUM(parent, member, ...) FIELD_AS(#member, parent, sums.member, NUMBER, __VA_ARGS__)

#define QUANTILES(parent, where)                                                                  \
	FIELD_AS("p50_ns", parent, lengths.p50_ns, NUMBER,                                        \
		 "The median stay, within 1.6% and resolution_ns." where),                        \
		FIELD_AS("p99_ns", parent, lengths.p99_ns, NUMBER, "The 99th percentile." where), \
		FIELD_AS("p999_ns", parent, lengths.p999_ns, NUMBER,                              \
			 "The 99.9th percentile." where)

#define STAYS(parent)                                                                             \
	SUM(parent, stays, "Stays in the hypervisor, counted where they end.",                    \
	    .metric = "stays_total"),                                                             \
		FIELD(parent, stays_per_second, REAL, "Stays for each second that was covered."), \
		SUM(parent, hyp_ns, "Time in the hypervisor.",                                    \
		    .metric = "hypervisor_seconds_total"),                                        \
		SUM(parent, max_stay_ns, "The longest stay.")

static const struct field residency_rows[] = {
	STAYS(struct hyp_residency),
	QUANTILES(struct hyp_residency, " For one CPU, since start only."),
	SUM(struct hyp_residency, guest_ns, "Time in guests.", .metric = "guest_seconds_total"),
	SUM(struct hyp_residency, firmware_ns, "Time in firmware, deep idle or off.",
	    .metric = "firmware_seconds_total"),
	SUM(struct hyp_residency, host_ns, "Time in the host, idle or not.",
	    .metric = "host_seconds_total"),
	FIELD(struct hyp_residency, hyp_share, REAL,
	      "hyp_ns over covered_ns, from 0 to 1; with no trace, el2_share."),
	FIELD_AS("el2_ns", struct hyp_residency, el2.ns, NUMBER,
		 "Cycles counted at EL2, as time at the CPU's top speed. Null under VHE.",
		 .metric = "el2_seconds_total"),
	FIELD_AS("el2_share", struct hyp_residency, el2.share, REAL,
		 "el2_ns over the time that was counted."),
	FIELD(struct hyp_residency, guest_share, REAL, "guest_ns over covered_ns."),
	FIELD(struct hyp_residency, firmware_share, REAL, "firmware_ns over covered_ns."),
	FIELD(struct hyp_residency, host_share, REAL, "host_ns over covered_ns."),
	FIELD(struct hyp_residency, covered_ns, NUMBER, "CPU time that the trace accounts for.",
	      .metric = "covered_seconds_total"),
	FIELD(struct hyp_residency, coverage, REAL,
	      "covered_ns over all the CPU time that passed."),
	SUM(struct hyp_residency, events, "Enters and exits.", .metric = "events_total"),
	SUM(struct hyp_residency, lost_events, "Events that the kernel's ring dropped.",
	    .metric = "lost_events_total"),
	SUM(struct hyp_residency, gaps, "Losses, and pauses of tracing.", .metric = "gaps_total"),
	SUM(struct hyp_residency, unpaired,
	    "Exits with no enter, and enters ended by a gap, a clock step or another enter.",
	    .metric = "unpaired_total"),
	SUM(struct hyp_residency, clock_steps,
	    "Steps of the hypervisor's clock; none is given a length.",
	    .metric = "clock_steps_total"),
	SUM(struct hyp_residency, hotplugs, "Times that a CPU went offline or came online."),
};
static const struct field_table residency_fields =
	FIELD_TABLE("HypResidency", struct hyp_residency, residency_rows);

void hyp_residency_clear(struct hyp_residency *residency)
{
	field_clear(&residency_fields, residency);
}

static const struct field cpu_rows[] = {
	FIELD(struct hyp_cpu_report, cpu, NUMBER, "The CPU's number.", .flags = FIELD_LABEL),
	FIELD_WINDOWS(struct hyp_cpu_report, windows, &residency_fields),
};
static const struct field_table cpu_fields = FIELD_TABLE("HypCpu", struct hyp_cpu_report, cpu_rows);

static const struct field reason_part_rows[] = {
	STAYS(struct hyp_part),
	QUANTILES(struct hyp_part, ""),
	FIELD(struct hyp_part, hyp_share, REAL, "hyp_ns over the covered time of all CPUs."),
};
static const struct field_table reason_part_fields =
	FIELD_TABLE("HypReasonFigures", struct hyp_part, reason_part_rows);

static const struct field reason_rows[] = {
	FIELD(struct hyp_reason_report, reason, STRING,
	      "The reason of the enter; on Android the hypercall, SMC or memory abort.",
	      .flags = FIELD_LABEL),
	FIELD_WINDOWS(struct hyp_reason_report, windows, &reason_part_fields),
};
static const struct field_table reason_fields =
	FIELD_TABLE("HypReason", struct hyp_reason_report, reason_rows);

static const struct field stay_rows[] = {
	FIELD(struct hyp_stay_report, start_ns, NUMBER, "When it began."),
	FIELD(struct hyp_stay_report, duration_ns, NUMBER, "How long it lasted."),
	FIELD(struct hyp_stay_report, cpu, NUMBER, "Its CPU."),
	FIELD(struct hyp_stay_report, reason, STRING, "Its reason."),
	FIELD(struct hyp_stay_report, tid, NUMBER, "The vCPU that it was for."),
	FIELD(struct hyp_stay_report, process, TEXT, "The name of that vCPU's process."),
	FIELD(struct hyp_stay_report, vm, TEXT, "The name of its VM."),
};
static const struct field_table stay_fields =
	FIELD_TABLE("HypStay", struct hyp_stay_report, stay_rows);

static const struct field other_rows[] = {
	FIELD(struct hyp_other_tally, name, TEXT, "The event's own name, or its number.",
	      .flags = FIELD_LABEL),
	FIELD(struct hyp_other_tally, count, NUMBER, "How many there were since start."),
};
static const struct field_table other_fields =
	FIELD_TABLE("HypOtherEvent", struct hyp_other_tally, other_rows);

static const struct field rows[] = {
	FIELD_STATUS(struct hyp_report, status),
	FIELD(struct hyp_report, resolution_ns, NUMBER,
	      "The step of the source's timestamps; a shorter stay may count as 0."),
	FIELD(struct hyp_report, coarse_events, NUMBER,
	      "Events that BPF missed, and that were taken from the text in microseconds."),
	FIELD_WINDOWS(struct hyp_report, windows, &residency_fields),
	FIELD(struct hyp_report, lengths, HISTOGRAM, "The lengths of stays in the hypervisor.",
	      .metric = "stay_duration_seconds"),
	FIELD(struct hyp_report, cpus, LIST, "Each CPU that is traced.", .table = &cpu_fields,
	      .metric = "cpu"),
	FIELD(struct hyp_report, reasons, LIST, "Stays by reason: 64 reasons, then \"(others)\".",
	      .table = &reason_fields, .metric = "reason"),
	FIELD(struct hyp_report, longest, LIST, "The 10 longest stays since start.",
	      .table = &stay_fields),
	FIELD(struct hyp_report, longest_last_60s, LIST,
	      "The 10 longest of the last minute, one at most from each second.",
	      .table = &stay_fields),
	FIELD(struct hyp_report, other_events, LIST, "Events that are no part of a stay.",
	      .table = &other_fields),
	FIELD(struct hyp_report, odd_lines, NUMBER, "Lines and records that could not be read.",
	      .metric = "odd_lines_total"),
};
const struct field_table hyp_report_fields = FIELD_TABLE("Hyp", struct hyp_report, rows);
