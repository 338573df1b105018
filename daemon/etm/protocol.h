/*
 * protocol.h: what the daemon and hyptraced-decoder say to each other.
 *
 * The decoder keeps nothing but caches and opens no file, so losing it loses
 * one job. The daemon sends INPUT once and then one JOB at a time. The decoder
 * asks LOCATE, OPEN and DEBUG as it meets code, sends its findings and ends with DONE.
 * It has read untrusted code and trace, so the daemon checks all that it says.
 */
#pragma once

#include "formats/trace_unit.h"
#include "profile/address_spaces.h"
#include "profile/execution.h"

#define DECODER_SOCKET "/run/hyptraced-decoder.sock"
#define DECODER_VERSION 2

#define NO_THREAD UINT32_MAX

#define TRACE_ID_LIMIT 0x70
#define JOB_PAUSE_LIMIT 32

enum message_type {
	MESSAGE_INPUT, /* uint32_t version, and the descriptor that holds the trace */
	MESSAGE_JOB, /* struct job */
	MESSAGE_UNITS, /* struct trace_unit[], before each JOB */
	MESSAGE_PAUSES, /* struct pause[], before each JOB */
	MESSAGE_LOCATE, /* struct locate; answered with struct location */
	MESSAGE_OPEN, /* uint32_t image; answered with struct code and a descriptor */
	MESSAGE_LAYOUT, /* struct image_layout */
	MESSAGE_STEPS, /* struct step[] */
	MESSAGE_FUNCTIONS, /* struct function_share[] */
	MESSAGE_MISSES, /* struct miss[] */
	MESSAGE_STACK, /* struct stack */
	MESSAGE_ANEW, /* empty: the findings so far are void */
	MESSAGE_DONE, /* struct job_counts */
	MESSAGE_DEBUG, /* struct debug_link; answered with nothing, and a descriptor if there is one
			*/
	MESSAGE_NAME, /* struct naming_job, in place of a JOB; it gives one function_share */
	MESSAGE_TYPES,
};

/* The sample of a pause event: frames[0] is its IP, the rest return addresses. */
struct pause {
	uint32_t tid;
	uint32_t depth;
	uint64_t frames[CALLCHAIN_LIMIT];
};

struct job {
	uint64_t offset;
	uint64_t size;
	uint64_t deadline_ns;
	/* Who ran, until the trace says; or NO_THREAD. */
	uint32_t tid;
	/* The trace ID of the CPU that the pauses are of. */
	uint32_t trace_id;
	uint32_t formatted;
	/* Try the walker of decoder/quick.h before the library's. */
	uint32_t quick;
};

struct naming_job {
	uint64_t deadline_ns;
	uint32_t image;
	uint32_t offset;
};

struct image_layout {
	uint64_t image;
	struct layout layout;
};

struct miss {
	uint16_t image;
	uint16_t reason;
	uint32_t count;
};

struct job_counts {
	uint64_t instructions;
	uint64_t ranges;
	uint64_t taken_branches;
	uint64_t branch_pairs;
	uint64_t exceptions;
	uint64_t overflows;
	uint64_t corruptions;
	uint64_t mismatches;
	uint64_t cpu_ns;
	uint32_t tid; /* of the last instruction */
	uint16_t join_refused;
	uint16_t quick;
};
