/* report.h: the hyp section of a snapshot. */
#pragma once

#include "base/collector.h"
#include "hyp/model.h"

/* Without detail, the vCPUs that were busy last. */
#define HYP_LISTED_VCPUS 32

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
};

/* Of one reason, vCPU or VM in one window. */
struct hyp_part {
	struct hyp_stay_sums sums;
	double hyp_share;
	double guest_share;
	double stays_per_second;
	struct quantiles lengths;
};

struct hyp_cpu_report {
	uint64_t cpu;
	struct hyp_residency windows[WINDOW_COUNT];
};

struct hyp_reason_report {
	const char *reason;
	struct hyp_part windows[WINDOW_COUNT];
};

struct hyp_vcpu_report {
	uint64_t tid;
	uint64_t pid;
	const char *thread;
	const char *process;
	const char *cgroup;
	struct hyp_part windows[WINDOW_COUNT];
};

struct hyp_vm_report {
	uint64_t pid;
	const char *process;
	const char *cgroup;
	uint64_t vcpus;
	struct hyp_part windows[WINDOW_COUNT];
};

struct hyp_stay_report {
	uint64_t start_ns;
	uint64_t duration_ns;
	uint64_t cpu;
	const char *reason;
	uint64_t tid;
	const char *process;
};

struct hyp_report {
	struct status status;
	uint64_t resolution_ns;
	struct hyp_residency windows[WINDOW_COUNT];
	const struct histogram *lengths;
	struct field_list cpus;
	struct field_list reasons;
	struct field_list vms;
	struct field_list vcpus;
	struct field_list longest;
	struct field_list longest_last_60s;
	struct field_list other_events;
	uint64_t vcpus_unlisted;
	uint64_t vcpus_evicted;
	uint64_t odd_lines;
};

extern const struct field_table hyp_report_fields;

struct hyp_reporter;

struct hyp_reporter *hyp_reporter_new(void);
void hyp_reporter_free(struct hyp_reporter *reporter);

/* All but the status. Borrowed until the next report or event. */
struct hyp_report *hyp_report(struct hyp_reporter *reporter, const struct hyp_model *model,
			      bool detail);
