/* perf_index.h: what one pass over a perf.data finds; private to its reader. */
#pragma once

#include "core/table.h"
#include "formats/perf_file.h"

#define PERF_VIEW_BYTES (128U << 10)
/* In time order, the records of each CPU are read from a place of their own. */
#define PERF_VIEWS 64

struct perf_entry {
	uint64_t time_ns;
	uint64_t offset;
};

/* The trace of one AUXTRACE record. @ring is a CPU, or a thread if per_thread. */
struct perf_piece {
	uint64_t ring;
	uint64_t ring_offset;
	struct perf_section bytes;
};

struct perf_id {
	uint64_t id;
	size_t shape;
};

struct perf_build {
	uint64_t path_hash;
	struct build_id id;
};

struct perf_file {
	int fd;
	uint64_t size;
	struct perf_facts facts;
	struct perf_shape shapes[PERF_EVENT_LIMIT];
	size_t shape_count;
	struct table *ids;
	struct table *builds;
	struct perf_entry *entries;
	size_t entry_count;
	size_t next_entry;
	uint64_t latest_ns;
	struct perf_piece *pieces;
	size_t piece_count;
	const char *error;

	size_t last_view, views_read;
	struct perf_section viewed[PERF_VIEWS];
	uint8_t views[PERF_VIEWS][PERF_VIEW_BYTES];
};

/* Fills in @file, which has its descriptor and empty tables. Sets file->error on failure. */
int perf_index_build(struct perf_file *file);

/* Reads the kernel's record at @offset. */
bool perf_index_read(struct perf_file *file, uint64_t offset, struct perf_record *record);
