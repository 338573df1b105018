/* run.h: the branches of an unbroken stretch of one thread, and their join to a pause. */
#pragma once

#include "programs/decoder/regions.h"

enum branch_kind { BRANCH_JUMP, BRANCH_CALL, BRANCH_RETURN };

struct branch {
	uint64_t from;
	uint64_t to;
	uint8_t kind;
	uint8_t size;
};

struct run {
	uint32_t tid;
	/* The address that would have run next; 0 if that is unknown. */
	uint64_t end;
	/* The newest BRANCH_STACK_LIMIT of @count are kept. */
	uint64_t count;
	struct branch branches[BRANCH_STACK_LIMIT];
};

static inline void run_add(struct run *run, struct branch branch)
{
	run->branches[run->count++ % BRANCH_STACK_LIMIT] = branch;
}

/*
 * True, with @stack filled, if the run and one of the @pauses agree: the same
 * thread, the run ends at the sample's IP, and the calls that the run left open
 * are the callchain's innermost frames. Pauses that fit must all be alike.
 */
bool run_join(const struct run *run, const struct pause *pauses, size_t pause_count,
	      struct regions *regions, struct stack *stack);
