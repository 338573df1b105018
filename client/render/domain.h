/* domain.h: how each domain's part of a snapshot, and its stream, are shown to people. */
#pragma once

#include <jansson.h>

#include "verb.h"

struct snapshot_look {
	/* The key of the window to show: "total", "last_10s", ... */
	const char *window;
	/* The reply has its detail, and lists are to be shown whole. */
	bool detail;
	/* For format_time(). */
	double wall_offset_ns;
	/* For hints. */
	const struct target *target;
};

struct domain {
	const char *name; /* its key in the snapshot, and its name in Stream */
	const char *option; /* the switch that picks it */
	const char *title;
	/* What `stream` takes for --min if it is not given. */
	uint64_t default_min_ns;
	/* Called while it is running or degraded, after the title's line. Verdict first. */
	void (*print_snapshot)(const json_t *section, const struct snapshot_look *look);
	const char *stream_titles;
	/* One span of a Stream reply; it may print nothing. */
	void (*print_span)(const json_t *span, double wall_offset_ns);
};

extern const struct domain hyp_domain, fence_domain, etm_domain, incidents_domain;
