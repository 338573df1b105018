/* perf_writer.h: writes a perf.data of per-CPU CoreSight trace, as perf itself would. */
#pragma once

#include <sys/uio.h>

#include "core/buffer.h"
#include "formats/perf_record.h"

struct perf_cpu {
	uint32_t cpu;
	struct trace_unit unit;
	/* One for each event. */
	const uint64_t *ids;
};

/* Every CPU has the same events, of which the first is the trace. */
struct perf_events {
	/* A perf_event_attr of @attr_bytes for each event. */
	const void *attrs;
	size_t attr_bytes;
	size_t count;
	/* The event that reports mappings and names. */
	size_t tracking;
	/* In rising order. */
	const struct perf_cpu *cpus;
	size_t cpu_count;
};

/* Starts zeroed but for @fd, which is borrowed and empty. */
struct perf_writer {
	int fd;
	/* The first failure; nothing is written after it. */
	int error;
	uint64_t size;
	struct perf_header header;
	uint64_t tracking_id;
	uint32_t cpu_count;
	struct buffer pending;
	struct buffer index;
};

void perf_writer_begin(struct perf_writer *writer, const struct perf_events *events);

void perf_writer_add(struct perf_writer *writer, const void *record, size_t size);
void perf_writer_add_trace(struct perf_writer *writer, uint32_t cpu, uint64_t offset,
			   const void *trace, size_t size);

/* What was there before the recording began. A pid of PERF_NONE is the kernel. */
void perf_writer_add_mapping(struct perf_writer *writer, const struct code_mapping *mapping);
void perf_writer_add_name(struct perf_writer *writer, uint32_t pid, const char *name);

/* Completes the file and frees the buffers. 0 or -errno. */
int perf_writer_end(struct perf_writer *writer);
