#include "views/perfetto_export.h"

#include <string.h>

#include "core/memory.h"
#include "core/table.h"

#define DRAWN_LIMIT 16384

struct perfetto_export *perfetto_export_new(void)
{
	struct perfetto_export *export = memory_reserve(sizeof(*export));

	track_writer_init(&export->tracks);
	export->drawn = table_new(DRAWN_LIMIT, sizeof(uint64_t), sizeof(struct drawn));
	return export;
}

void perfetto_export_free(struct perfetto_export *export)
{
	if (!export)
		return;
	track_writer_free(&export->tracks);
	table_free(export->drawn);
	memory_release(export, sizeof(*export));
}

static void name_track(char name[TRACK_NAME_BYTES], const struct span_track *track,
		       const struct span_report *span)
{
	const char *start = track->name;

	if (track->per == TRACK_PER_CPU && span->cpu != UNKNOWN)
		snprintf(name, TRACK_NAME_BYTES, "%s %u", start, (unsigned int)span->cpu);
	else if (track->per == TRACK_PER_TRACK)
		snprintf(name, TRACK_NAME_BYTES, "%s %s%s%s", start, span->track ?: "?",
			 span->device ? " on " : "", span->device ?: "");
	else if (track->per == TRACK_PER_THREAD && span->pid != UNKNOWN)
		snprintf(name, TRACK_NAME_BYTES, "%s %s [%u]", start, span->process ?: "?",
			 (unsigned int)span->pid);
	else
		snprintf(name, TRACK_NAME_BYTES, "%s", start);
}

static struct slice slice_of(const struct span_report *span, struct interval when, const char *name)
{
	const char *fallback = span->process ?: span->kind;
	struct slice slice = {
		name ?: (span->name ?: (span->label ?: fallback)),
		when,
		{
			{ "reason", span->label, UNKNOWN },
			{ "process", span->process, UNKNOWN },
			{ "tid", NULL, span->pid },
			{ "cause", span->cause_label, UNKNOWN },
			{ "inferred", NULL, span->inferred ? 1 : UNKNOWN },
		},
	};

	for (size_t i = 0; i < span->values.count; i++)
		slice.arguments[5 + i] =
			(struct slice_argument){ span->pairs[i].key, NULL, span->pairs[i].value };
	if (!span->name && !span->arguments.count)
		return slice;
	/* Such a span has no values. */
	slice.arguments[5] = (struct slice_argument){ "name", span->name, UNKNOWN };
	slice.arguments[6] = (struct slice_argument){ "caller", span->caller, UNKNOWN };
	for (size_t i = 0; i < span->arguments.count; i++)
		slice.arguments[7 + i] = (struct slice_argument){ span->argument_items[i].name,
								  span->argument_items[i].value };
	return slice;
}

/* Perfetto knows Android's reasons alone, and these three of upstream's are the same traps. */
static enum hyp_detail detail_for(const char *reason)
{
	if (!strcmp(reason, "hvc"))
		return DETAIL_HCALL;
	if (!strcmp(reason, "smc"))
		return DETAIL_SMC;
	return strcmp(reason, "host_abort") ? DETAIL_NONE : DETAIL_ABORT;
}

/* Perfetto's pkvm.hypervisor module sees only the slices that it made of these events itself. */
static void add_kernel_events(struct perfetto_export *export, const struct span *span,
			      const char *reason, bool is_stay)
{
	const struct hyp_detail_shape *shape = &hyp_details[span->detail ?: detail_for(reason)];
	struct ftrace_message events[3] = { { hyp_enter_messages[0], span->start_ns },
					    { shape->messages[0], span->end_ns },
					    { hyp_exit_messages[0], span->end_ns } };

	for (size_t i = 0; i < HYP_ARGUMENTS; i++) {
		uint64_t value = span_argument(span, i, export->reader.root);

		events[1].fields[i].id = value == UNKNOWN ? 0 : shape->arguments[i].field;
		events[1].fields[i].value = shape->arguments[i].form == ARGUMENT_SIGNED ?
						    (uint64_t)(int32_t)value :
						    value;
	}
	track_add_ftrace(&export->tracks, span->cpu, is_stay ? events : events + 1,
			 is_stay ? 3 : 1);
}

static void draw_edge(struct perfetto_export *export, const struct edge *edge)
{
	const struct drawn *cause = table_find(export->drawn, &edge->cause);
	const struct drawn *waiter = &edge->waiter;

	if (!cause)
		return;
	if (edge->is_frame && cause->when.from_ns <= waiter->when.from_ns)
		track_add_flow(&export->tracks,
			       (struct flow_end){ cause->lane, cause->when.from_ns, "draw" },
			       (struct flow_end){ waiter->lane, waiter->when.from_ns, "commit" });
	if (cause->when.to_ns <= waiter->when.to_ns)
		track_add_flow(&export->tracks,
			       (struct flow_end){ cause->lane, cause->when.to_ns, "signal" },
			       (struct flow_end){ waiter->lane,
						  MAX(cause->when.to_ns, waiter->when.from_ns),
						  "unblocked" });
}

static void link_span(struct perfetto_export *export, const struct span *span, struct drawn drawn,
		      bool is_frame)
{
	bool added;

	if (is_frame)
		track_add_flow(&export->tracks,
			       (struct flow_end){ drawn.lane, drawn.when.from_ns, "commit" },
			       (struct flow_end){ drawn.lane, drawn.when.to_ns, "vblank" });
	if (span->id)
		*(struct drawn *)table_get(export->drawn, &span->id, &added) = drawn;
	if (span->cause) {
		struct edge *edge = &export->edges[export->edge_count++ % PERFETTO_EXPORT_EDGES];

		if (export->edge_count > PERFETTO_EXPORT_EDGES)
			draw_edge(export, edge);
		*edge = (struct edge){ span->cause, drawn, is_frame };
	}
}

/* Jobs overlap while they queue. The ring itself does one at a time. */
static void draw_execution(struct perfetto_export *export, const char *group,
			   const struct span_report *job, uint64_t executing_ns, struct slice slice)
{
	char track[TRACK_NAME_BYTES];

	if (executing_ns > slice.when.to_ns)
		return;
	slice.when.from_ns = slice.when.to_ns - executing_ns;
	name_track(track, &(struct span_track){ group, "GPU ring", TRACK_PER_TRACK }, job);
	track_add_slice(&export->tracks, group, track, &slice);
}

static void draw_counts(struct perfetto_export *export, const char *group,
			const struct span_report *span)
{
	char track[TRACK_NAME_BYTES];

	for (size_t i = 0; i < span->values.count; i++) {
		snprintf(track, sizeof(track), "%s each %s", span->pairs[i].key, span->kind);
		if (span->pairs[i].value != UNKNOWN)
			track_add_count(&export->tracks, group, track, span->start_ns,
					span->pairs[i].value);
	}
}

void perfetto_export_add_span(struct perfetto_export *export, const struct span_ring *ring,
			      const struct span *span)
{
	const struct span_kind *kind = &ring->kinds[span->kind];
	const char *group = kind->track.group;
	bool is_work = span_has_role(ring, span, ROLE(JOB) | ROLE(FENCE));
	char track[TRACK_NAME_BYTES];
	struct span_report report;
	struct slice slice;
	uint64_t lane;

	if (span_interval(span).to_ns == UNKNOWN)
		return;
	span_report_fill_for(&report, ring, span, &export->reader);
	export->spans++;
	export->troubles += report.trouble;
	if (kind->role == ROLE_SUMMARY) {
		draw_counts(export, group, &report);
		return;
	}
	slice = slice_of(&report, span_interval(span),
			 is_work ? report.process : kind->track.slice);
	name_track(track, &kind->track, &report);
	lane = track_add_slice(&export->tracks, group, track, &slice);
	if (span_has_role(ring, span, ROLES_DETAILED))
		add_kernel_events(export, span, report.label ?: "", kind->role == ROLE_STAY);
	if (kind->role == ROLE_JOB)
		draw_execution(export, group, &report, span->values[JOB_EXECUTING_NS], slice);
	if (span_has_role(ring, span, ROLES_LINKED))
		link_span(export, span, (struct drawn){ span->id, lane, slice.when },
			  kind->role == ROLE_FRAME);
}

void perfetto_export_add_note(struct perfetto_export *export, const char *text,
			      struct interval when)
{
	track_add_slice(&export->tracks, "hyptraced", "Notes", &(struct slice){ text, when });
}

void perfetto_export_note_overwritten(struct perfetto_export *export, const struct history *history,
				      struct interval when)
{
	for (size_t i = 0; i < history->ring_count; i++) {
		const struct history_ring *held = &history->rings[i];
		uint64_t whole_ns = history_whole_from_ns(held->ring);
		char text[TRACK_NAME_BYTES];

		if (history_has_all(history, held, when))
			continue;
		snprintf(text, sizeof(text), "%s: overwritten%s", held->ring->kinds->track.group,
			 held->kept ? ", but for long spans and those near late frames" : "");
		perfetto_export_add_note(
			export, text, (struct interval){ when.from_ns, MIN(whole_ns, when.to_ns) });
	}
}

void perfetto_export_finish(struct perfetto_export *export)
{
	for (uint64_t i = 0; i < MIN(export->edge_count, PERFETTO_EXPORT_EDGES); i++)
		draw_edge(export, &export->edges[i]);
	export->edge_count = 0;
}
