/*
 * perf_file.h: reads a perf.data, as a file or as perf writes it to a pipe, and
 * gives the kernel's records in time order. It keeps 16 bytes for each record
 * and never the trace itself.
 */
#pragma once

#include "formats/perf_record.h"

#define PERF_RECORD_LIMIT (8U << 20)
#define PERF_AUXTRACE_LIMIT (1U << 20)
#define PERF_EVENT_LIMIT 64

struct perf_file;

struct perf_facts {
	/* By CPU; idr1 is 0 for a CPU that has no ETMv4 or ETE. */
	struct trace_unit units[CPU_LIMIT];
	uint32_t cpu_count;
	/* Some AUXTRACE record holds trace. */
	bool has_trace;
	/* Samples that have a branch stack; whether some were filtered by kind; and whose they are.
	 */
	uint64_t branch_stacks;
	bool branches_filtered;
	bool arm64;
	/* Some event pauses or resumes the trace. */
	bool strobed;
	/* Every context switch has a record. */
	bool switches;
	/* Each AUX ring follows one thread, not one CPU. */
	bool per_thread;
	/* It ends in mid-record, or in bytes that are no record. */
	bool cut;
	uint64_t malformed_records;
	/* Some event is a tracepoint; and some tracepoint has only a sample of its hits. */
	bool tracepoints;
	bool tracepoints_thinned;
	/* Some ring lets new records take the place of old ones. */
	bool overwritten;
	/* Their formats, laid out as the start of a trace.dat. */
	struct perf_section tracing_data;
};

/* @fd is borrowed. On failure, @error names the cause and the remedy; -ENOTSUP calls for
 * perf_unpack(). */
int perf_file_open(int fd, struct perf_file **file, char *error, size_t error_size);
void perf_file_free(struct perf_file *file);

const struct perf_facts *perf_file_facts(const struct perf_file *file);

/* False at the end. The record is borrowed until the next call. */
bool perf_file_next(struct perf_file *file, struct perf_record *record);

/* Where in the file the trace of an AUX record lies; false if it was not saved. */
bool perf_file_find_trace(const struct perf_file *file, const struct perf_record *aux,
			  struct perf_section *trace);

/* From the file's table of build ids; none if it does not list @path. */
struct build_id perf_file_build_id(const struct perf_file *file, const char *path);
