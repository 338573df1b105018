/* span_report.h: a span with its names spelled out, as replies carry it. */
#pragma once

#include "core/field.h"
#include "core/span.h"
#include "core/threads.h"

struct span_report {
	const char *kind;
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t duration_ns;
	uint64_t cpu;
	uint64_t pid;
	uint64_t id;
	uint64_t cause;
	const char *process;
	const char *device;
	const char *track;
	const char *label;
	const char *cause_label;
	bool inferred;
	bool trouble;
	struct field_list values;
	struct field_pair pairs[SPAN_VALUES];
};

extern const struct field_table span_report_fields;

/* @report points into itself and borrows names from @ring: do not move or keep it. */
void span_report_fill(struct span_report *report, const struct span_ring *ring,
		      const struct span *span);

/* True if @name is that of the span's process or of its thread's VM: under QEMU they differ. */
bool span_is_of(struct threads *threads, const struct span_ring *ring, const struct span *span,
		const char *name);
