/* perfetto_export.h: draws spans as a Perfetto trace: which kind goes where, and the arrows. */
#pragma once

#include "formats/track_events.h"
#include "views/history.h"
#include "views/span_report.h"

#define PERFETTO_EXPORT_EDGES 2048

struct drawn {
	uint64_t id;
	uint64_t lane;
	struct interval when;
};

struct edge {
	uint64_t cause;
	struct drawn waiter;
	bool is_frame;
};

/* The trace grows in tracks.out, which may be taken and reset at any time. */
struct perfetto_export {
	struct track_writer tracks;
	/* Zero unless it is set: an incident is for any user. */
	struct span_reader reader;
	uint64_t spans;
	/* Spans that were late, stuck or failed. */
	uint64_t troubles;
	struct table *drawn;
	/* A span may come before its cause, so arrows wait here. */
	struct edge edges[PERFETTO_EXPORT_EDGES];
	uint64_t edge_count;
};

struct perfetto_export *perfetto_export_new(void);
void perfetto_export_free(struct perfetto_export *export);

void perfetto_export_add_span(struct perfetto_export *export, const struct span_ring *ring,
			      const struct span *span);

/* Notes where @history has lost some of @when, as its rings have moved on. */
void perfetto_export_note_overwritten(struct perfetto_export *export, const struct history *history,
				      struct interval when);

void perfetto_export_add_note(struct perfetto_export *export, const char *text,
			      struct interval when);

/* Draws the arrows that still wait. */
void perfetto_export_finish(struct perfetto_export *export);
