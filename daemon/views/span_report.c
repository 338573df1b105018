#include "views/span_report.h"

#include <string.h>

#include "common/text.h"

#define ROLES_OF_VCPUS (ROLE(STAY) | ROLE(GUEST) | ROLE(EXIT) | ROLE(VCPU_WAIT))

static const struct field argument_rows[] = {
	FIELD(struct span_argument, name, STRING, "As in the event's format."),
	FIELD(struct span_argument, value, TEXT, "In decimal, or in hex after 0x."),
};
static const struct field_table argument_fields =
	FIELD_TABLE("SpanArgument", struct span_argument, argument_rows);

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
	FIELD(struct span_report, name, STRING, "Of a stay or its event: the hypercall or SMC."),
	FIELD(struct span_report, caller, STRING,
	      "The kernel's function that made that hypercall."),
	FIELD(struct span_report, arguments, LIST,
	      "What Android or a probe tells of it. Addresses and ESRs are for root only.",
	      .table = &argument_fields),
};
const struct field_table span_report_fields = FIELD_TABLE("Span", struct span_report, rows);

uint64_t span_argument(const struct span *span, size_t index, bool root)
{
	const struct hyp_argument *argument = &hyp_details[span->detail].arguments[index];

	return argument->name && (root || !argument->root_only) ? span->values[index] : UNKNOWN;
}

/* Three members of such a span have another meaning. */
static void fill_detail(struct span_report *report, const struct span *span, bool root)
{
	report->name = TAKE_PTR(report->cause_label);
	report->caller = TAKE_PTR(report->track);
	report->cause = UNKNOWN;
	report->arguments.items = report->argument_items;
	for (size_t i = 0; i < HYP_ARGUMENTS; i++) {
		const struct hyp_argument *argument = &hyp_details[span->detail].arguments[i];
		struct span_argument *out = &report->argument_items[report->arguments.count];

		if (span_argument(span, i, root) == UNKNOWN)
			continue;
		out->name = argument->name;
		hyp_argument_print(argument, span->values[i], out->value);
		report->arguments.count++;
	}
}

/* A VM that was there before the daemon has only a provisional name in its first spans. */
static void fill_vm(struct span_report *report, const struct span *span, struct threads *threads)
{
	const char *vm = threads_peek(threads, span->pid)->vm;

	if (vm[0] && strcmp(vm, report->process ?: "") != 0) {
		TEXT_SET(report->vm, vm);
		report->process = report->vm;
	}
}

void span_report_fill(struct span_report *report, const struct span_ring *ring,
		      const struct span *span)
{
	span_report_fill_for(report, ring, span, &(struct span_reader){ 0 });
}

void span_report_fill_for(struct span_report *report, const struct span_ring *ring,
			  const struct span *span, const struct span_reader *reader)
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
	if (span_has_role(ring, span, ROLES_DETAILED))
		fill_detail(report, span, reader->root);
	if (reader->threads && span->pid && span_has_role(ring, span, ROLES_OF_VCPUS))
		fill_vm(report, span, reader->threads);
}

bool span_is_of(struct threads *threads, const struct span_ring *ring, const struct span *span,
		const char *name)
{
	return !strcmp(span_ring_text(ring, span->process) ?: "", name) ||
	       (span->pid && !strcmp(threads_get(threads, span->pid)->vm, name));
}
