/* cpu_state.h: follows one CPU's trace through its starts, resumes, pauses and switches. */
#pragma once

#include "core/window.h"
#include "etm/protocol.h"
#include "formats/perf_record.h"

/* Pauses past this many in one AUX record are counted, and joined to nothing. */
#define CPU_STATE_PAUSE_LIMIT 4096

/* From a resume to the pause that ended it. */
struct strobe {
	struct interval when;
	/* NO_THREAD if more than one ran. */
	uint32_t tid;
};

struct cpu_state {
	bool enabled;
	bool resumed;
	/* The last start or resume, or the last AUX record that came while tracing. */
	uint64_t since_ns;
	/* The last start or AUX record: no older trace is unpublished. */
	uint64_t published_ns;
	uint64_t switched_ns;
	uint64_t traced_ns;
	uint32_t since_tid;

	/* From HW_ID; 0 if none came. */
	uint32_t trace_id;
	uint32_t sink;

	/* An AUX record that waits for the pause sample that follows it. */
	bool holding;
	struct perf_record held;
	uint64_t held_body[3];

	/* Since the last AUX record. */
	size_t pause_count;
	struct strobe strobes[CPU_STATE_PAUSE_LIMIT];
	struct pause pauses[CPU_STATE_PAUSE_LIMIT];
};

void cpu_state_resume(struct cpu_state *state, const struct perf_record *record);

/* Ignores a pause while paused, for which the kernel also writes a sample. */
void cpu_state_pause(struct cpu_state *state, const struct perf_record *sample);

void cpu_state_hold(struct cpu_state *state, const struct perf_record *aux);
