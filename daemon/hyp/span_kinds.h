/* span_kinds.h: the spans of the hyp collector. */
#pragma once

#include "core/span.h"

#define HYP_GROUP "Hypervisor"

/* In the order of enum hyp_span_kind. */
/* clang-format off */
#define HYP_SPAN_KINDS \
	{ "stay", "A stay in the hypervisor; label is its reason.", ROLE_STAY, \
	  { HYP_GROUP, "Stays on CPU", TRACK_PER_CPU }, \
	  .flags = SPAN_KIND_FLOODS }, \
	{ "guest", "A guest ran.", ROLE_GUEST, { HYP_GROUP, "Guest CPU", TRACK_PER_CPU } }, \
	{ "firmware", "The CPU was in firmware, in deep idle or off.", ROLE_OTHER, \
	  { HYP_GROUP, "Firmware CPU", TRACK_PER_CPU, "in firmware" } }, \
	{ "gap", "Nothing is known of this time; label says why.", ROLE_GAP, \
	  { HYP_GROUP, "Not traced, CPU", TRACK_PER_CPU }, { "lost_events" }, SPAN_KIND_ALWAYS }, \
	{ "second", "The stays of one second.", ROLE_SUMMARY, { HYP_GROUP }, \
	  { "stays", "hyp_ns", "max_stay_ns" }, SPAN_KIND_ALWAYS }, \
	{ "event", "An FF-A call, IOMMU mapping or illegal trap in a stay; label is its event.", \
	  ROLE_HYP_EVENT, { HYP_GROUP, "Events on CPU", TRACK_PER_CPU } }
/* clang-format on */
