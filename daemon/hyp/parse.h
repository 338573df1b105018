/* parse.h: turns what each CPU's pipe gave (text or raw pages) into the model's events. */
#pragma once

#include "core/collector.h"
#include "hyp/line_cache.h"
#include "hyp/model.h"

#define HYP_LINE_LIMIT_BYTES 256

struct hyp_layout;

struct hyp_parser_cpu {
	/* The start of a line that the end of a read has cut. */
	size_t carried;
	char carry[HYP_LINE_LIMIT_BYTES + HYP_TEXT_PADDING];
};

/* Starts zeroed, and the owner sets the first three. Only the CPUs in use are ever touched. */
struct hyp_parser {
	const struct environment *environment;
	struct hyp_model *model;
	/* Set while the pipes give raw pages; freed and cleared if they turn out to give text. */
	struct hyp_layout *layout;

	struct hyp_line_cache cache;
	struct hyp_parser_cpu cpus[CPU_LIMIT];
};

/* @cpu's pipe has been opened anew. */
void hyp_parser_restart(struct hyp_parser *parser, uint32_t cpu);

/* One read. HYP_TEXT_PADDING more bytes must be readable. */
void hyp_parser_data(struct hyp_parser *parser, uint32_t cpu, const char *data, size_t length);

void hyp_parser_tap(const struct hyp_parser *parser, const struct hyp_event *event,
		    uint64_t time_ns);

/* Every live event goes through here, to the model and to a recording. */
static inline void hyp_parser_event(const struct hyp_parser *parser, const struct hyp_event *event)
{
	uint64_t time_ns = hyp_model_feed(parser->model, event);

	if (parser->environment->tap)
		hyp_parser_tap(parser, event, time_ns);
}
