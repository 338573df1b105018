#include "views/span_report.h"

#include <string.h>

static const struct field rows[] = {
	FIELD(struct span_report, kind, STRING, "What it is; each domain has its own kinds."),
	FIELD(struct span_report, start_ns, NUMBER, "When it began."),
	FIELD(struct span_report, end_ns, NUMBER, "When it ended."),
	FIELD(struct span_report, duration_ns, NUMBER, "The time between the two."),
	FIELD(struct span_report, cpu, NUMBER, "The CPU that it ran on."),
	FIELD(struct span_report, pid, NUMBER, "Its thread, if that is known; else its process."),
	FIELD(struct span_report, id, ID, "Its identity within its domain."),
	FIELD(struct span_report, cause, ID, "The id of the span that it waited for."),
	FIELD(struct span_report, process, STRING, "The name of its process or VM."),
	FIELD(struct span_report, device, STRING, "Its device."),
	FIELD(struct span_report, track, STRING, "Its ring, timeline or CRTC."),
	FIELD(struct span_report, label, STRING, "Its reason or result."),
	FIELD(struct span_report, cause_label, STRING, "Its cause, in a word or two."),
	FIELD(struct span_report, inferred, BOOL, "It was deduced, not seen."),
	FIELD(struct span_report, trouble, BOOL, "It was late, stuck or failed."),
	FIELD(struct span_report, values, MAP, "Further figures, by its kind."),
};
const struct field_table span_report_fields = FIELD_TABLE("Span", struct span_report, rows);

void span_report_fill(struct span_report *report, const struct span_ring *ring,
		      const struct span *span)
{
	const struct span_kind *kind = &ring->kinds[span->kind];

	*report = (struct span_report){
		.kind = kind->name,
		.start_ns = span->start_ns,
		.end_ns = span->end_ns,
		.duration_ns = span_duration_ns(span),
		.cpu = span->cpu == SPAN_NO_CPU ? UNKNOWN : span->cpu,
		.pid = span->pid ? span->pid : UNKNOWN,
		.id = span->id ? span->id : UNKNOWN,
		.cause = span->cause ? span->cause : UNKNOWN,
		.process = span_ring_text(ring, span->process),
		.device = span_ring_text(ring, span->device),
		.track = span_ring_text(ring, span->track),
		.label = span_ring_text(ring, span->label),
		.cause_label = span_ring_text(ring, span->cause_label),
		.inferred = span->flags & SPAN_INFERRED,
		.trouble = span->flags & SPAN_TROUBLE,
		.values.items = report->pairs,
	};
	for (size_t i = 0; i < SPAN_VALUES; i++)
		if (kind->values[i])
			report->pairs[report->values.count++] =
				(struct field_pair){ kind->values[i], span->values[i] };
}

bool span_is_of(struct threads *threads, const struct span_ring *ring, const struct span *span,
		const char *name)
{
	return !strcmp(span_ring_text(ring, span->process) ?: "", name) ||
	       (span->pid && !strcmp(threads_get(threads, span->pid)->vm, name));
}
