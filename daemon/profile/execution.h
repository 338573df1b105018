/*
 * execution.h: what ran, as any source of branches tells it to the store.
 *
 * Code is named by an image's number and an offset: its ELF address less that
 * of the first PT_LOAD. Where the layout is unknown it is the offset in the file or,
 * in the kernel and its modules, the distance from the start of the mapping.
 */
#pragma once

#include "core/field.h"
#include "profile/layout.h"

#define CALLCHAIN_LIMIT 128
#define BRANCH_STACK_LIMIT 512
#define FUNCTION_NAME_BYTES 200
#define FOLDED_BYTES 4096
#define NO_NAME "[unknown]"

struct address_spaces;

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
	uint32_t instructions : 30; /* of one pass; 0 if only the branch is known */
};

struct function_share {
	uint64_t instructions;
	uint32_t image;
	uint32_t start;
	uint64_t size;
	char name[FUNCTION_NAME_BYTES];
};

/* A call stack and the branches that led to it, as the binary that was running sees it. */
struct stack {
	uint32_t image;
	uint32_t depth;
	uint32_t branch_count;
	/* The frames, leaf first; then each branch's source and target, newest first. */
	uint32_t words[CALLCHAIN_LIMIT + 2 * BRANCH_STACK_LIMIT];
	char folded[FOLDED_BYTES];
};

/* All is borrowed. Image numbers are those of @spaces. */
struct execution {
	struct field_list steps;
	struct field_list functions;
	/* NULL if there is none. */
	const struct stack *stack;
	const struct address_spaces *spaces;
};

/* Names are leaf first, and NULL if unknown. If they do not fit, the outer ones are left out. */
void stack_fold(struct stack *stack, const char *const *names);

/* The reverse. It cuts stack->folded up, and @names point into that. */
void stack_unfold(struct stack *stack, const char **names);

/* A return address may already lie in the next function. */
static inline uint32_t stack_call_site(const struct stack *stack, size_t frame)
{
	return stack->words[frame] - (frame && stack->words[frame] != OUTSIDE);
}
