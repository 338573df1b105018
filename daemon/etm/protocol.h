/*
 * protocol.h: what the daemon and hyptraced-decoder say to each other.
 *
 * The decoder keeps nothing but caches and opens no file, so losing it loses
 * one job. The daemon sends INPUT once and then one JOB at a time. The decoder
 * asks LOCATE and OPEN as it meets code, sends its findings and ends with DONE.
 * It has read untrusted code and trace, so the daemon checks all that it says.
 *
 * Code is named by an image's number and an offset: its ELF address less that
 * of the first PT_LOAD, or the distance from the start of a live kernel image.
 */
#pragma once

#include "common/util.h"

#define DECODER_SOCKET "/run/hyptraced-decoder.sock"
#define DECODER_VERSION 1

#define IMAGE_LIMIT 16384
#define NO_IMAGE UINT16_MAX
/* In place of an offset: somewhere in another binary. */
#define OUTSIDE UINT32_MAX
#define NO_THREAD UINT32_MAX

#define TRACE_ID_LIMIT 0x70
#define JOB_PAUSE_LIMIT 32
#define CALLCHAIN_LIMIT 128
#define BRANCH_STACK_LIMIT 512
#define FUNCTION_NAME_BYTES 200
#define FOLDED_BYTES 4096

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
	MESSAGE_TYPES,
};

/* One CPU's trace unit, by its registers. */
struct trace_unit {
	uint32_t trace_id;
	uint32_t configr;
	uint32_t idr0, idr1, idr2, idr8;
	uint32_t devarch;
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

enum miss_reason {
	MISS_NONE,
	MISS_UNMAPPED,
	MISS_NO_PROCESS,
	MISS_CHANGED,
	MISS_ANONYMOUS,
	MISS_NOT_FOUND,
	MISS_OTHER_BUILD,
	MISS_UNRELOCATED,
	MISS_NOT_CODE,
	MISS_GUEST,
	MISS_MISMATCH,
	MISS_OUT_OF_SCOPE,
	MISS_REASONS,
};

struct locate {
	uint64_t address;
	uint32_t tid;
	uint32_t unused;
};

/* Holds for all of [start, end) during this job. @start lies at @offset of the code. */
struct location {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint32_t image;
	uint32_t reason;
};

enum code_kind {
	CODE_ELF, /* locations are file offsets */
	CODE_VMLINUX, /* locations count from the symbol @anchor */
	CODE_COPY, /* text copied from the running kernel, with its lines of kallsyms */
};

struct code {
	uint32_t reason; /* MISS_NONE if a descriptor comes with it */
	uint32_t kind;
	char anchor[32];
	/* CODE_COPY only. */
	uint64_t address;
	uint64_t text_offset, text_size;
	uint64_t symbols_offset, symbols_size;
};

/* Where the linker put a binary; all 0 if unknown, as for CODE_COPY. */
struct layout {
	uint64_t base;
	uint64_t text_address;
	uint64_t text_offset;
	uint64_t text_size;
};

struct image_layout {
	uint64_t image;
	struct layout layout;
};

enum step_end {
	STEP_GAP, /* what came next is unknown */
	STEP_TAKEN,
	STEP_THROUGH,
};

/* A range of instructions, and where execution went from its last one. */
struct step {
	uint32_t first;
	uint32_t last;
	uint32_t next;
	uint16_t image;
	uint16_t next_image;
	uint32_t count;
	uint32_t end : 2; /* enum step_end */
	uint32_t instructions : 30; /* of one pass */
};

struct function_share {
	uint64_t instructions;
	uint32_t image;
	uint32_t start;
	uint64_t size;
	char name[FUNCTION_NAME_BYTES];
};

struct miss {
	uint16_t image;
	uint16_t reason;
	uint32_t count;
};

/* A window joined to its pause, as the binary that was running sees it. */
struct stack {
	uint32_t image;
	uint32_t depth;
	uint32_t branch_count;
	/* The frames, leaf first; then each branch's source and target, newest first. */
	uint32_t words[CALLCHAIN_LIMIT + 2 * BRANCH_STACK_LIMIT];
	char folded[FOLDED_BYTES];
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
