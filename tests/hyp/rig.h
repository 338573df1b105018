/* rig.h: a hyp model with all that it takes to report on it. */
#pragma once

#include "hyp/el2.h"
#include "hyp/line_cache.h"
#include "hyp/report.h"

struct model_rig {
	struct span_ring *spans;
	struct hyp_model *model;
	struct hyp_reporter *reporter;
	struct el2 *el2;
};

static inline struct model_rig model_rig_new(void)
{
	static const struct span_kind kinds[] = { HYP_SPAN_KINDS };
	static const struct environment environment;
	struct span_ring *spans = span_ring_new(4096, kinds, ARRAY_SIZE(kinds));

	return (struct model_rig){ spans, hyp_model_new(spans, NULL), hyp_reporter_new(),
				   el2_new(&environment) };
}

static inline void model_rig_free(struct model_rig *rig)
{
	el2_free(rig->el2);
	hyp_reporter_free(rig->reporter);
	hyp_model_free(rig->model);
	span_ring_free(rig->spans);
}

static inline const struct hyp_report *model_rig_report(const struct model_rig *rig)
{
	return hyp_report(rig->reporter, rig->model, rig->el2, rig->model->settled_ns);
}

/* True if the cache makes of @line what the parser alone does. */
static inline bool cache_agrees(struct hyp_line_cache *cache, const char *line)
{
	struct hyp_event quick, plain;
	size_t length = hyp_text_parse(line, &plain);

	if (hyp_line_cache_parse(cache, line, &quick) != length)
		return false;
	return !length || (quick.time_ns == plain.time_ns &&
			   quick.resolution_ns == plain.resolution_ns && quick.type == plain.type &&
			   quick.reason == plain.reason && quick.cpu == plain.cpu &&
			   quick.vcpu == plain.vcpu && quick.names_vcpus == plain.names_vcpus);
}
