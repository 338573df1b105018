/* A line of text against every shape that the daemon has, and back into a line. */
#include "core/memory.h"
#include "fence/shapes.h"
#include "formats/line.h"
#include "kvm/events.h"
#include "sched/events.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void try_shapes(const struct event_shape *shape, const struct trace_line *parts,
		       struct trace_event *event)
{
	struct event_strings strings;
	char line[EVENT_LINE_BYTES];
	struct named_event named;

	named_event_begin(&named, parts->name, strlen(parts->name));
	named_event_parse(&named, parts->text);
	named_event_fill(&named, shape, event, &strings);
	for (; shape->name; shape++)
		if (pattern_match(shape, parts->text, event, &strings) &&
		    memchr(line, '\n', trace_event_print(event, line)))
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(cleanup_free) char *text = memory_new(size + 1, 1);
	struct trace_event event = {};
	struct trace_line parts;
	unsigned int cpu;
	uint64_t count;

	memcpy(text, data, size);
	text[line_strip_styling(text, size)] = '\0';
	line_parse_entries(text, &(bool){ false });
	line_parse_loss(text, &cpu, &count);
	line_is_header(text);
	if (!line_parse_event(text, &parts, &event))
		return 0;
	line_reword(&parts);
	line_parse_perf_loss(&parts, &count);
	try_shapes(fence_shapes, &parts, &event);
	try_shapes(kvm_shapes, &parts, &event);
	try_shapes(sched_shapes, &parts, &event);
	return 0;
}
