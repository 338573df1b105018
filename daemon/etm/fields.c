/* The field tables of report.h. */
#include "etm/report.h"

#define COUNT(member, ...) FIELD_AS(#member, struct etm_figures, counts.member, NUMBER, __VA_ARGS__)
#define WATCHED(member, help) COUNT(member, help, .metric = #member "_total")

static const struct field figure_rows[] = {
	WATCHED(bursts, "Times that the trace events were opened and read."),
	WATCHED(windows, "Stretches of trace taken, whatever came of them."),
	WATCHED(empty_windows, "Windows in which nothing ran within the scope."),
	WATCHED(dropped_windows, "Windows that were corrupt, not saved, or lost with the decoder."),
	WATCHED(joined_windows, "Windows joined to the callchain of their pause."),
	COUNT(refused_joins, "Windows whose trace and callchain did not agree."),
	FIELD(struct etm_figures, joined_share, REAL,
	      "Joined windows, of those neither empty nor dropped."),
	FIELD(struct etm_figures, instructions_per_window, REAL,
	      "The mean, of windows neither empty nor dropped."),
	FIELD(struct etm_figures, duty_cycle, REAL, "The share of all CPUs' time that was traced."),
	COUNT(traced_ns, "Time with the trace unit on, summed over CPUs.",
	      .metric = "traced_seconds_total"),
	COUNT(decode_ns, "CPU time of the decoder.", .metric = "decode_seconds_total"),
	COUNT(quick_windows, "Windows so ordinary that libopencsd only had to parse them."),
	COUNT(branch_stacks, "Samples with a branch stack, in a file."),
	WATCHED(trace_bytes, "Bytes of trace that were decoded."),
	WATCHED(lost_bytes, "Bytes that the kernel announced and that were never decoded."),
	WATCHED(instructions, "Instructions decoded."),
	COUNT(ranges, "Runs of instructions, each up to a branch or an exception."),
	COUNT(taken_branches, "Ranges that ended in a taken branch."),
	COUNT(branch_pairs, "Taken branches whose target was traced, with no gap between."),
	COUNT(exceptions, "Exceptions in the trace."),
	COUNT(overflows, "Times that the trace unit's own queue overflowed."),
	WATCHED(no_code, "Times that trace led to code that we lack; missing_code says whose."),
	WATCHED(corruptions, "Times that trace made no sense; the 4 to 8 KiB before are dropped."),
	WATCHED(mismatches, "Times that code disagreed with trace; dropped likewise."),
	WATCHED(decoder_failures, "Times that the decoder died or passed its deadline."),
	WATCHED(truncations, "Times that a trace ring filled."),
	WATCHED(refusals, "Times that a sink was busy or full and gave nothing."),
	COUNT(collisions, "Times that a TRBE wrapped, which leaves a gap."),
	WATCHED(throttles, "Times that the kernel throttled the strobing."),
	WATCHED(lost_records, "Records that did not fit the kernel's data ring."),
	COUNT(interruptions,
	      "Bursts cut short by hotplug, a module, a reload, a recording, the CPU budget, a VM "
	      "or the opener's end."),
	WATCHED(yields, "Bursts given up or cut short for another tracer."),
};
static const struct field_table figure_fields =
	FIELD_TABLE("EtmFigures", struct etm_figures, figure_rows);

static const struct field binary_rows[] = {
	FIELD(struct binary_row, binary, TEXT, "Its path, as the process saw it."),
	FIELD(struct binary_row, build_id, TEXT, "Its GNU build id."),
	FIELD(struct binary_row, instructions, NUMBER,
	      "Instructions that ran in it; null for branch stacks of other code than AArch64."),
	FIELD(struct binary_row, share, REAL,
	      "Its part of all instructions, or else of the bytes of code that ran."),
	FIELD(struct binary_row, joined_windows, NUMBER,
	      "Windows and samples whose call stack ended in it."),
};
const struct field_table etm_binary_fields =
	FIELD_TABLE("EtmBinary", struct binary_row, binary_rows);

static const struct field function_rows[] = {
	FIELD(struct function_row, function, TEXT, "Its symbol, demangled."),
	FIELD(struct function_row, binary, TEXT, "The binary that holds it."),
	FIELD(struct function_row, instructions, NUMBER,
	      "Instructions that ran in it; null for branch stacks of other code than AArch64."),
	FIELD(struct function_row, share, REAL,
	      "Its part of all instructions, or else of the bytes of code that ran."),
};
const struct field_table etm_function_fields =
	FIELD_TABLE("EtmFunction", struct function_row, function_rows);

static const struct field branch_rows[] = {
	FIELD(struct branch_row, function, TEXT, "The function that holds the branch."),
	FIELD(struct branch_row, binary, TEXT, "The binary that holds it."),
	FIELD(struct branch_row, from, ADDRESS,
	      "Its ELF address; without the binary, its offset in the file or the kernel's text.",
	      .flags = FIELD_ROOT_ONLY),
	FIELD(struct branch_row, to, ADDRESS, "Its target; null if that is in another binary.",
	      .flags = FIELD_ROOT_ONLY),
	FIELD(struct branch_row, count, NUMBER, "Times that it was taken."),
};
static const struct field_table branch_fields =
	FIELD_TABLE("EtmBranch", struct branch_row, branch_rows);

static const struct field missing_rows[] = {
	FIELD_AS("mapping", struct missing_code, path, TEXT, "What was mapped there, if anything."),
	FIELD(struct missing_code, reason, STRING,
	      "not_found, other_build, unrelocated, anonymous, unmapped, unknown_process, "
	      "mapping_changed, not_arm_code, guest or disagrees_with_trace."),
	FIELD(struct missing_code, count, NUMBER, "Times that trace led there."),
};
static const struct field_table missing_fields =
	FIELD_TABLE("EtmMissingCode", struct missing_code, missing_rows);

static const struct field report_rows[] = {
	FIELD_STATUS(struct etm_report, status),
	FIELD(struct etm_report, strobing, STRING, "pulse, cycles or timed; null in a replay."),
	FIELD_WINDOWS(struct etm_report, windows, &figure_fields),
	FIELD(struct etm_report, window_length, OBJECT,
	      "Of the windows whose start and end are both known.", .table = &quantiles_fields),
	FIELD(struct etm_report, binaries, LIST,
	      "The hottest binaries since start; a spool is not counted.",
	      .table = &etm_binary_fields),
	FIELD(struct etm_report, functions, LIST, "The hottest functions.",
	      .table = &etm_function_fields),
	FIELD(struct etm_report, branches, LIST, "The branches taken most.",
	      .table = &branch_fields),
	FIELD(struct etm_report, missing_code, LIST, "Where code was lacking most.",
	      .table = &missing_fields),
	FIELD(struct etm_report, evictions, NUMBER,
	      "Binaries, functions, edges and stacks pushed out of the profiles.",
	      .metric = "evictions_total"),
	FIELD(struct etm_report, spool_bytes, NUMBER,
	      "Disk in use by the spool; null if it is off.", .metric = "spool_bytes"),
};
const struct field_table etm_report_fields = FIELD_TABLE("Etm", struct etm_report, report_rows);
