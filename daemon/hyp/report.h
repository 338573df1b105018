/* report.h: the hyp section of a snapshot. */
#pragma once

#include "core/collector.h"
#include "hyp/el2.h"
#include "hyp/model.h"

/* Of one CPU, or of all, in one window. */
struct hyp_residency {
	struct hyp_cpu_sums sums;
	uint64_t covered_ns;
	double coverage;
	double hyp_share;
	double guest_share;
	double firmware_share;
	double host_share;
	double stays_per_second;
	struct quantiles lengths;
	struct el2_window el2;
};

struct hyp_cpu_report {
	uint64_t cpu;
	struct hyp_residency windows[WINDOW_COUNT];
};

struct hyp_reason_report {
	const char *reason;
	const char *name;
	struct hyp_part windows[WINDOW_COUNT];
};

struct hyp_stay_report {
	uint64_t start_ns;
	uint64_t duration_ns;
	uint64_t cpu;
	const char *reason;
	const char *name;
	uint64_t tid;
	char process[THREAD_NAME_BYTES];
	char vm[VM_NAME_BYTES];
};

struct hyp_report {
	struct status status;
	uint64_t resolution_ns;
	struct hyp_residency windows[WINDOW_COUNT];
	const struct histogram *lengths;
	struct field_list cpus;
	struct field_list reasons;
	struct field_list longest;
	struct field_list longest_last_60s;
	struct field_list other_events;
	struct field_list hypercalls;
	uint64_t lost_hypercalls;
	uint64_t invalid_hypercalls;
	struct field_list aborts;
	uint64_t odd_lines;
	uint64_t coarse_events;
};

extern const struct field_table hyp_report_fields;

struct hyp_reporter;

struct hyp_reporter *hyp_reporter_new(void);
void hyp_reporter_free(struct hyp_reporter *reporter);

/* All but the status. Borrowed until the next report or event. */
struct hyp_report *hyp_report(struct hyp_reporter *reporter, const struct hyp_model *model,
			      const struct el2 *el2, uint64_t now_ns);

/* After hyp_report(): adds @vcpu to @parts, and its stays' lengths to @lengths. */
void hyp_report_add_vcpu(const struct hyp_reporter *reporter, const struct hyp_vcpu_tally *vcpu,
			 struct hyp_part parts[WINDOW_COUNT], struct histogram *lengths);

/* Sets every figure to null. */
void hyp_residency_clear(struct hyp_residency *residency);
