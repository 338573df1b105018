/* window.h: what reading a recording gives to the model. */
#pragma once

#include "etm/protocol.h"

enum window_result {
	RESULT_DECODED,
	RESULT_JOINED,
	RESULT_EMPTY,
	RESULT_NO_CODE,
	/* From here on, the window was dropped. */
	RESULT_CORRUPT,
	RESULT_WRONG_CODE,
	RESULT_NOT_SAVED,
	RESULT_DECODER_DIED,
	RESULT_DECODER_HUNG,
	RESULT_COUNT,
};

/* What the decoder found, checked. Image numbers are those of @spaces. */
struct findings {
	struct job_counts counts;
	struct field_list steps;
	struct field_list functions;
	struct field_list misses;
	const struct stack *stack;
	const struct address_spaces *spaces;
};

static inline struct execution findings_execution(const struct findings *findings)
{
	return (struct execution){ findings->steps, findings->functions, findings->stack,
				   findings->spaces };
}

/* One stretch of trace. Everything in it is borrowed for the call that passes it. */
struct etm_window {
	enum window_result result;
	/* When it was traced; only an outer bound unless @timed. */
	struct interval when;
	bool timed;
	uint32_t cpu;
	uint32_t tid;
	const char *process;
	uint64_t bytes;
	struct findings findings;
};

/* What a whole recording shows beyond its windows. */
struct recording_summary {
	struct interval when;
	uint32_t cpus;
	/* Summed over the CPUs. */
	uint64_t traced_ns;
	uint64_t truncations;
	uint64_t refusals;
	uint64_t collisions;
	uint64_t throttles;
	uint64_t lost_records;
	uint64_t malformed_records;
	bool cut;
};
