/* model.h: sums up decoded windows. Pure: no I/O and no clock. */
#pragma once

#include "core/histogram.h"
#include "core/rolling.h"
#include "core/span.h"
#include "etm/window.h"
#include "profile/store.h"

#define MISSING_LIMIT 256

/* fields.c says what each one means. */
struct etm_counts {
	uint64_t bursts;
	uint64_t windows;
	uint64_t empty_windows;
	uint64_t dropped_windows;
	uint64_t joined_windows;
	uint64_t refused_joins;
	uint64_t quick_windows;
	uint64_t branch_stacks;
	uint64_t trace_bytes;
	uint64_t lost_bytes;
	uint64_t instructions;
	uint64_t ranges;
	uint64_t taken_branches;
	uint64_t branch_pairs;
	uint64_t exceptions;
	uint64_t overflows;
	uint64_t no_code;
	uint64_t corruptions;
	uint64_t mismatches;
	uint64_t decoder_failures;
	uint64_t truncations;
	uint64_t refusals;
	uint64_t collisions;
	uint64_t throttles;
	uint64_t lost_records;
	uint64_t interruptions;
	uint64_t yields;
	uint64_t traced_ns;
	uint64_t decode_ns;
};

struct missing_code {
	uint64_t key;
	uint64_t count;
	const char *reason;
	/* The build whose file was not found, if that is the reason. */
	struct build_id absent;
	char path[IMAGE_PATH_BYTES];
};

struct etm_model {
	struct rolling rolling;
	struct etm_counts rows[ROLLING_ROWS];
	struct histogram lengths;
	struct profile_store *store;
	struct table *missing;
	struct span_ring *spans;
	uint32_t cpus;
	/* Of the recording that is being read. */
	struct etm_counts burst;
};

struct etm_model *etm_model_new(const struct store_limits *limits);
void etm_model_free(struct etm_model *model);

/* @offset_ns takes the recording's times to ours. */
void etm_model_add_window(struct etm_model *model, const struct etm_window *window,
			  uint64_t offset_ns);
void etm_model_add_branch_stack(struct etm_model *model, const struct findings *findings,
				uint64_t time_ns);
void etm_model_end_recording(struct etm_model *model, const struct recording_summary *summary,
			     uint64_t offset_ns);

/* Since start. */
struct etm_counts etm_model_total(const struct etm_model *model);

/* The row to update for something that happened at @time_ns. */
static inline struct etm_counts *etm_model_counts(struct etm_model *model, uint64_t time_ns)
{
	return rolling_at(&model->rolling, time_ns);
}
