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
	FIELD(struct hyp_reason_report, name, STRING,
	      "That hypercall's name in the kernel's BTF, or that SMC's standard name."),
	FIELD_WINDOWS(struct hyp_reason_report, windows, &reason_part_fields),
};
static const struct field_table reason_fields =
	FIELD_TABLE("HypReason", struct hyp_reason_report, reason_rows);

static const struct field stay_rows[] = {
	FIELD(struct hyp_stay_report, start_ns, NUMBER, "When it began."),
	FIELD(struct hyp_stay_report, duration_ns, NUMBER, "How long it lasted."),
	FIELD(struct hyp_stay_report, cpu, NUMBER, "Its CPU."),
	FIELD(struct hyp_stay_report, reason, STRING, "Its reason."),
	FIELD(struct hyp_stay_report, name, STRING, "Its hypercall or SMC."),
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

static const struct field call_figure_rows[] = {
	SUM(struct hypercall_figures, calls, "Calls, counted where they end.",
	    .metric = "calls_total"),
	SUM(struct hypercall_figures, call_ns,
	    "Their time as the caller saw it: with the probes' own, interrupts and preemption.",
	    .metric = "call_seconds_total"),
	SUM(struct hypercall_figures, max_call_ns, "The longest call."),
	FIELD_AS("p50_ns", struct hypercall_figures, lengths.p50_ns, NUMBER,
		 "The median call, within 1.6%."),
	FIELD_AS("p99_ns", struct hypercall_figures, lengths.p99_ns, NUMBER,
		 "The 99th percentile."),
	FIELD_AS("p999_ns", struct hypercall_figures, lengths.p999_ns, NUMBER,
		 "The 99.9th percentile."),
	SUM(struct hypercall_figures, stays, "The calls whose stay the hypervisor's trace has."),
	SUM(struct hypercall_figures, hyp_ns, "The time of those stays; null if there is none."),
};
static const struct field_table call_figure_fields =
	FIELD_TABLE("HypercallFigures", struct hypercall_figures, call_figure_rows);

static const struct field caller_rows[] = {
	FIELD(struct hypercall_caller_report, process, TEXT, "Its VM, or else its process."),
	FIELD(struct hypercall_caller_report, pid, NUMBER, "That process; 0 is the idle task."),
	FIELD(struct hypercall_caller_report, function, STRING,
	      "The kernel's function that has the hvc, after inlining."),
	FIELD(struct hypercall_caller_report, total, OBJECT, "Since start.",
	      .table = &call_figure_fields),
};
static const struct field_table caller_fields =
	FIELD_TABLE("HypercallCaller", struct hypercall_caller_report, caller_rows);

static const struct field hypercall_rows[] = {
	FIELD(struct hypercall_report, number, NUMBER, "Its number, in this kernel.",
	      .flags = FIELD_LABEL),
	FIELD(struct hypercall_report, name, STRING, "Its name in the kernel's BTF.",
	      .flags = FIELD_LABEL),
	FIELD_WINDOWS(struct hypercall_report, windows, &call_figure_fields),
	FIELD(struct hypercall_report, callers, LIST,
	      "By process and function, most time first: 32, then \"(others)\".",
	      .table = &caller_fields),
};
static const struct field_table hypercall_fields =
	FIELD_TABLE("Hypercall", struct hypercall_report, hypercall_rows);

static const struct field abort_rows[] = {
	FIELD(struct hyp_abort, address, ADDRESS, "The host's physical address."),
	FIELD(struct hyp_abort, esr, ADDRESS, "ESR_EL2 at the last of them."),
	FIELD(struct hyp_abort, aborts, NUMBER,
	      "How many since start; with more than 128 addresses, at least so many."),
};
static const struct field_table abort_fields =
	FIELD_TABLE("HypAbort", struct hyp_abort, abort_rows);

static const struct field rows[] = {
	FIELD_STATUS(struct hyp_report, status),
	FIELD(struct hyp_report, resolution_ns, NUMBER,
	      "The step of the source's timestamps; a shorter stay may count as 0."),
	FIELD(struct hyp_report, coarse_events, NUMBER,
	      "Events in microseconds among others in nanoseconds: 0 while the ring is read in "
	      "place."),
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
	FIELD(struct hyp_report, hypercalls, LIST,
	      "What probes on the kernel's call sites saw, most time first.",
	      .table = &hypercall_fields, .metric = "hypercall"),
	FIELD(struct hyp_report, lost_hypercalls, NUMBER,
	      "Probed calls that are in no figure, as their ring was full."),
	FIELD(struct hyp_report, invalid_hypercalls, NUMBER,
	      "On Android, hypercalls that the hypervisor refused, since start.",
	      .metric = "invalid_hypercalls_total"),
	FIELD(struct hyp_report, aborts, LIST, "On Android, the 16 addresses that abort most.",
	      .table = &abort_fields, .flags = FIELD_ROOT_ONLY),
	FIELD(struct hyp_report, odd_lines, NUMBER, "Lines and records that could not be read.",
	      .metric = "odd_lines_total"),
};
const struct field_table hyp_report_fields = FIELD_TABLE("Hyp", struct hyp_report, rows);
