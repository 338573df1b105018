/* span_report.h: a span with its names spelled out, as replies carry it. */
#pragma once

#include "core/field.h"
#include "core/hyp_detail.h"
#include "core/span.h"
#include "core/threads.h"

struct span_argument {
	const char *name;
	char value[HYP_ARGUMENT_BYTES];
};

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
	const char *name;
	const char *caller;
	struct field_list arguments;
	struct span_argument argument_items[HYP_ARGUMENTS];
	char vm[VM_NAME_BYTES];
};

/* Whom a span is reported to. */
struct span_reader {
	/* For the name that a vCPU's VM has by now; or NULL. */
	struct threads *threads;
	bool root;
};

extern const struct field_table span_report_fields;

/* @report points into itself and borrows names from @ring: do not move or keep it. */
void span_report_fill(struct span_report *report, const struct span_ring *ring,
		      const struct span *span);

/* The same, with what only root may see if @reader is root. */
void span_report_fill_for(struct span_report *report, const struct span_ring *ring,
			  const struct span *span, const struct span_reader *reader);

/* Argument @index of a span of the hypervisor's; UNKNOWN if it has none that @root may see. */
uint64_t span_argument(const struct span *span, size_t index, bool root);

/* True if @name is that of the span's process or of its thread's VM: under QEMU they differ. */
bool span_is_of(struct threads *threads, const struct span_ring *ring, const struct span *span,
		const char *name);
