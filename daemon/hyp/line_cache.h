/*
 * line_cache.h: spares the parsing of a line that differs from a recent one in its
 * microseconds alone, as nearly all of upstream's do.
 */
#pragma once

#include "hyp/text.h"

#define HYP_LINE_CACHE_BITS 7
#define HYP_LINE_CACHE_PARTS 4

typedef uint64_t hyp_line_cache_part __attribute__((vector_size(16)));

struct hyp_line_cache_line {
	hyp_line_cache_part text[HYP_LINE_CACHE_PARTS];
	/* Covers the line, but for the six digits at @fraction_at. */
	hyp_line_cache_part mask[HYP_LINE_CACHE_PARTS];
	/* At the start of its second. */
	struct hyp_event event;
	uint32_t length; /* 0 while it is empty */
	uint32_t fraction_at;
};

/* Starts zeroed. */
struct hyp_line_cache {
	struct hyp_line_cache_line lines[1U << HYP_LINE_CACHE_BITS];
};

/* As hyp_text_parse(). */
size_t hyp_line_cache_parse(struct hyp_line_cache *cache, const char *line,
			    struct hyp_event *event);
