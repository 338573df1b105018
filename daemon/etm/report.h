/* report.h: the etm part of a snapshot. */
#pragma once

#include "core/collector.h"
#include "etm/model.h"

/* Of each list: by default, and with detail. */
#define REPORT_ROWS 5
#define REPORT_DETAIL_ROWS 32

struct etm_figures {
	struct etm_counts counts;
	double duty_cycle;
	double joined_share;
	double instructions_per_window;
};

struct binary_row {
	char build_id[BUILD_ID_TEXT_BYTES];
	char binary[IMAGE_PATH_BYTES];
	uint64_t instructions;
	uint64_t joined_windows;
	double share;
};

struct function_row {
	char function[FUNCTION_NAME_BYTES];
	char binary[IMAGE_PATH_BYTES];
	uint64_t instructions;
	double share;
};

struct branch_row {
	char function[FUNCTION_NAME_BYTES];
	char binary[IMAGE_PATH_BYTES];
	uint64_t from;
	uint64_t to;
	uint64_t count;
};

/* The hottest of a store, as it was at @version. */
struct etm_ranking {
	uint64_t version;
	uint64_t instructions;
	size_t binary_count, function_count, branch_count;
	struct binary_row binary_rows[REPORT_DETAIL_ROWS];
	struct function_row function_rows[REPORT_DETAIL_ROWS];
	struct branch_row branch_rows[REPORT_DETAIL_ROWS];
};

/* Starts zeroed. */
struct etm_report {
	struct status status;
	const char *strobing;
	struct etm_figures windows[WINDOW_COUNT];
	struct quantiles window_length;
	uint64_t evictions;
	uint64_t spool_bytes;
	struct field_list binaries, functions, branches, missing_code;

	struct etm_ranking ranking;
	struct missing_code missing_rows[REPORT_DETAIL_ROWS];
};

extern const struct field_table etm_report_fields, etm_binary_fields, etm_function_fields;

/* Walks the whole store, which takes up to 20 ms. */
void etm_rank(struct etm_ranking *ranking, const struct profile_store *store);

/* If the store has changed; but amid a burst, only once it has grown by an eighth. */
bool etm_ranking_is_due(const struct etm_ranking *ranking, const struct etm_model *model);

/* Fills all but the status, the strobing, the ranking and the spool. @watched is since when. */
void etm_report_fill(struct etm_report *report, const struct etm_model *model,
		     const struct report_request *request, struct interval watched);

void etm_report_binary(struct binary_row *row, const struct store_binary *binary, uint64_t whole);

/* @binary may be NULL. */
void etm_report_function(struct function_row *row, const char *name,
			 const struct store_binary *binary, uint64_t weight, uint64_t whole);
