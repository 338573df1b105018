/* span_kinds.h: the spans of the hyp collector. */
#pragma once

#include "core/span.h"

/* The first kinds of the ring that the model is given, in the order of enum hyp_span_kind. */
#define HYP_SPAN_KINDS                                                                             \
	{ "stay", "A stay in the hypervisor; label is its reason." }, { "guest", "A guest ran." }, \
		{ "firmware", "The CPU was in firmware, in deep idle or off." },                   \
		{ "gap",                                                                           \
		  "Nothing is known of this time; label says why.",                                \
		  { "lost_events" },                                                               \
		  SPAN_KIND_ALWAYS },                                                              \
	{                                                                                          \
		"second", "The stays of one second.", { "stays", "hyp_ns", "max_stay_ns" },        \
			SPAN_KIND_ALWAYS | SPAN_KIND_SUMMARY                                       \
	}
