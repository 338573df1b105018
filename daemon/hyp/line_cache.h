/*
 * line_cache.h: spares the parsing of a line that differs from a recent one in its
 * microseconds alone, as nearly all of upstream's do.
 */
#pragma once

#include "hyp/text.h"

#define HYP_MEMO_BITS 7
#define HYP_MEMO_PARTS 4

typedef uint64_t hyp_memo_part __attribute__((vector_size(16)));

struct hyp_memo_line {
	hyp_memo_part text[HYP_MEMO_PARTS];
	/* Covers the line, but for the six digits at @fraction_at. */
	hyp_memo_part mask[HYP_MEMO_PARTS];
	/* At the start of its second. */
	struct hyp_event event;
	uint32_t length; /* 0 while it is empty */
	uint32_t fraction_at;
};

/* Starts zeroed. */
struct hyp_memo {
	struct hyp_memo_line lines[1U << HYP_MEMO_BITS];
};

/* As hyp_text_parse(). */
size_t hyp_memo_parse(struct hyp_memo *memo, const char *line, struct hyp_event *event);
