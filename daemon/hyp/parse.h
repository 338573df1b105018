/* parse.h: turns what each CPU's pipe gave (text, stamps or raw pages) into the model's events. */
#pragma once

#include "core/collector.h"
#include "hyp/line_cache.h"
#include "hyp/model.h"

#define HYP_LINE_LIMIT_BYTES 256

struct hyp_layout;
struct hyp_stamps;

struct hyp_parser_cpu {
	uint64_t last_stamp_ns;
	/* The start of a line that the end of a read has cut. */
	size_t carried;
	char carry[HYP_LINE_LIMIT_BYTES + HYP_TEXT_PADDING];
};

/* Starts zeroed, and the owner sets the first five. Only the CPUs in use are ever touched. */
struct hyp_parser {
	const struct environment *environment;
	struct hyp_model *model;
	const struct hyp_stamps *stamps;
	/* Set while the pipes give raw pages; freed and cleared if they turn out to give text. */
	struct hyp_layout *layout;
	/* Events that came as text although BPF was attached. */
	uint64_t coarse_events;

	struct hyp_line_cache cache;
	struct hyp_parser_cpu cpus[CPU_LIMIT];
};

/* @cpu's pipe has been opened anew. */
void hyp_parser_restart(struct hyp_parser *parser, uint32_t cpu);

/* One read. HYP_TEXT_PADDING more bytes must be readable. */
void hyp_parser_data(struct hyp_parser *parser, uint32_t cpu, const char *data, size_t length);

/* What stamp_batch_replace() made of one read. */
void hyp_parser_stamps(struct hyp_parser *parser, uint32_t cpu, const char *data, size_t length);
