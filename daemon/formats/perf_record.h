/* perf_record.h: takes apart one perf record, from a file or from a ring. */
#pragma once

#include "common/mapping.h"
#include "formats/perf_format.h"

#define PERF_NONE NO_PID

/* What an event's attr says of the layout and meaning of its records. */
struct perf_shape {
	uint64_t sample_type;
	uint64_t read_format;
	uint64_t branch_type;
	uint32_t aux_action;
	bool sample_id_all;
	bool context_switch;
	bool tracepoint;
	/* Not every hit makes a sample. */
	bool thinned;
	bool overwrites;
};

/* Pointers are into the record's bytes. What it does not carry is PERF_NONE or 0. */
struct perf_record {
	uint32_t type;
	uint16_t misc;
	uint32_t aux_action;
	uint32_t pid, tid, cpu;
	uint64_t time_ns;
	uint64_t ip;
	/* Unaligned 64-bit words. */
	const uint8_t *callchain;
	uint64_t callchain_count;
	/* A tracepoint's record, as in ftrace's ring; or NULL. */
	const uint8_t *raw;
	uint32_t raw_size;
	/* Unaligned struct perf_branch, newest first; and whether no kind was filtered out. */
	const uint8_t *branches;
	uint64_t branch_count;
	bool every_branch;
	/* Between the header and the sample id. */
	const uint8_t *body;
	size_t size;
};

struct perf_shape perf_shape_from_attr(const void *attr, size_t size);

/* Else only the ends of its branch stacks are known, and not the ranges between. */
bool perf_shape_has_every_branch(const struct perf_shape *shape);

/* The id of the event that wrote it, found by any event's shape; 0 if it has none. */
uint64_t perf_record_id(const struct perf_shape *shape, const void *bytes, size_t size);

/* @size counts the header. False if the record is too short for its shape. */
bool perf_record_parse(const struct perf_shape *shape, const void *bytes, size_t size,
		       struct perf_record *record);

/* Word @index of the body, or 0 past its end. */
uint64_t perf_record_u64(const struct perf_record *record, size_t index);
uint32_t perf_record_u32(const struct perf_record *record, size_t index);

/* The string at @offset of the body; NULL if it does not end there. */
const char *perf_record_text(const struct perf_record *record, size_t offset);

/* False unless it is a sound MMAP or MMAP2 of executable memory. */
bool perf_record_mapping(const struct perf_record *record, struct code_mapping *mapping);
