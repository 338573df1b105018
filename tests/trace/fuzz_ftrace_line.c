/* A line of text against every shape that the daemon has, and back into a line. */
#include "core/memory.h"
#include "fence/collector.h"
#include "formats/line.h"
#include "hyp/collector.h"
#include "kernel/pattern.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void try_shapes(const struct event_shape *shape, const char *text, struct trace_event *event)
{
	struct event_strings strings;
	char line[EVENT_LINE_BYTES];

	for (; shape->name; shape++)
		if (pattern_match(shape, text, event, &strings) &&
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
	line_parse_loss(text, &cpu, &count);
	line_is_header(text);
	if (!line_parse_event(text, &parts, &event))
		return 0;
	line_reword(&parts);
	try_shapes(fence_collector.shapes, parts.text, &event);
	try_shapes(hyp_collector.shapes, parts.text, &event);
	return 0;
}
