#include "programs/replay/ftrace_lines.h"

#include "common/text.h"
#include "core/memory.h"
#include "core/table.h"
#include "formats/line.h"
#include "kernel/pattern.h"
#include "programs/replay/dispatch.h"

#define NAME_LIMIT 512
#define RECORDING_BANNER "# recorded by hyptracectl"

/* For each listener, its first shape of this name; or NULL. */
struct wanted_name {
	char name[LINE_NAME_BYTES];
	const struct event_shape *shapes[LISTENER_LIMIT];
};

struct ftrace_lines {
	struct dispatch *dispatch;
	struct table *names;
	enum { PLAIN_TEXT, PAGE_MARKUP, PAGE_TRACE } place;
	bool any_event;
	/* In our own files a plain loss marker is the hypervisor's alone. */
	bool is_recording;
	bool said_whole;
	bool said_wrapped;
	struct trace_line parts;
	struct event_strings strings;
};

static void note_shapes(struct ftrace_lines *lines, size_t listener)
{
	for (const struct event_shape *shape = lines->dispatch->listeners[listener].shapes;
	     shape->name; shape++) {
		char name[LINE_NAME_BYTES] = "";
		struct wanted_name *wanted;

		TEXT_SET(name, shape->name);
		wanted = table_get(lines->names, name, NULL);
		if (!wanted->shapes[listener])
			wanted->shapes[listener] = shape;
	}
}

struct ftrace_lines *ftrace_lines_new(struct replay *replay)
{
	struct ftrace_lines *lines = memory_new(1, sizeof(*lines));

	lines->dispatch = dispatch_new(replay);
	lines->names = table_new(NAME_LIMIT, LINE_NAME_BYTES, sizeof(struct wanted_name));
	for (size_t i = 0; i < lines->dispatch->count; i++)
		note_shapes(lines, i);
	return lines;
}

void ftrace_lines_free(struct ftrace_lines *lines)
{
	if (!lines)
		return;
	table_free(lines->names);
	free(lines->dispatch);
	free(lines);
}

static bool take_gap(struct ftrace_lines *lines, struct trace_event *event)
{
	if (!pattern_match(&gap_shape, lines->parts.text, event, &lines->strings))
		return false;
	for (size_t i = 0; i < lines->dispatch->count; i++) {
		const struct listener *listener = &lines->dispatch->listeners[i];
		const char *domain = event_text(event, GAP_DOMAIN);
		uint64_t count = event_number(event, GAP_LOST);

		if (listener->gap &&
		    (!strcmp(listener->name, domain) || !strcmp(listener->section ?: "", domain)))
			listener->gap(listener->self, event->cpu,
				      count > INT64_MAX ? UNKNOWN : count, event->time_ns);
	}
	return true;
}

static bool match_any(struct ftrace_lines *lines, const struct event_shape *first,
		      struct trace_event *event)
{
	for (const struct event_shape *shape = first; shape->name; shape++)
		if ((shape == first || !strcmp(shape->name, first->name)) &&
		    pattern_match(shape, lines->parts.text, event, &lines->strings))
			return true;
	return false;
}

/* False if it is wanted but fits no shape. To the listener, that event is lost. */
static bool take_event(struct ftrace_lines *lines, struct trace_event *event)
{
	const struct wanted_name *wanted = table_find(lines->names, lines->parts.name);
	bool understood = true;

	lines->any_event = true;
	dispatch_see(lines->dispatch, event->cpu, event->time_ns);
	if (!wanted)
		return strcmp(lines->parts.name, gap_shape.name) != 0 || take_gap(lines, event);
	line_reword(&lines->parts);
	for (size_t i = 0; i < lines->dispatch->count; i++) {
		const struct listener *listener = &lines->dispatch->listeners[i];

		if (!wanted->shapes[i])
			continue;
		if (match_any(lines, wanted->shapes[i], event)) {
			dispatch_feed(lines->dispatch, listener, event);
			continue;
		}
		understood = false;
		if (listener->gap)
			listener->gap(listener->self, event->cpu, 1, event->time_ns);
	}
	return understood;
}

/* A line whose start is damaged, or past the limit on CPUs, may still name a wanted event. */
static void lose_named_event(struct ftrace_lines *lines, const char *line)
{
	const struct wanted_name *wanted = NULL;

	while (!wanted && (line = strstr(line, ": "))) {
		char name[LINE_NAME_BYTES] = "";

		line = skip_spaces(line + 1);
		text_copy(name, sizeof(name), line, strcspn(line, ": "));
		wanted = table_find(lines->names, name);
	}
	for (size_t i = 0; wanted && i < lines->dispatch->count; i++) {
		const struct listener *listener = &lines->dispatch->listeners[i];

		if (wanted->shapes[i] && listener->gap)
			listener->gap(listener->self, 0, 1, lines->dispatch->replay->hub->now_ns);
	}
}

static bool take_line(struct ftrace_lines *lines, const char *line)
{
	struct trace_event event;
	unsigned int cpu;
	uint64_t count;
	bool whole;

	/* The name is a table's key, so all of it counts. */
	memset(lines->parts.name, 0, sizeof(lines->parts.name));
	if (line_parse_event(line, &lines->parts, &event))
		return take_event(lines, &event);
	if (line_parse_loss(line, &cpu, &count)) {
		if (!lines->is_recording)
			dispatch_lose(lines->dispatch, cpu, count);
		return true;
	}
	lines->is_recording |= !strncmp(line, RECORDING_BANNER, strlen(RECORDING_BANNER));
	if (line_parse_entries(line, &whole))
		*(whole ? &lines->said_whole : &lines->said_wrapped) = true;
	if (line_is_header(line))
		return true;
	lose_named_event(lines, line);
	return false;
}

/* A systrace page's own script quotes trace lines, so only its data blocks count. */
static bool take_page_line(struct ftrace_lines *lines, const char *line, size_t length)
{
	char bare[EVENT_LINE_BYTES];

	if (lines->place == PAGE_MARKUP) {
		if (strstr(line, "<script class=\"trace-data\"") ||
		    strstr(line, "var linuxPerfData") || !strncmp(line, "# tracer:", 9))
			lines->place = PAGE_TRACE;
		return true;
	}
	if (!strncmp(skip_spaces(line), "</script>", 9)) {
		lines->place = PAGE_MARKUP;
		return true;
	}
	/* Old pages hold the text as one string of JavaScript. */
	if (length > 3 && !strcmp(line + length - 3, "\\n\\"))
		length -= 3;
	else if (length > 4 && !strcmp(line + length - 4, "\\n\";"))
		length -= 4;
	text_copy(bare, sizeof(bare), line, length);
	/* Other blocks hold JSON and lists of processes. */
	take_line(lines, bare);
	return true;
}

bool ftrace_lines_feed(struct ftrace_lines *lines, const char *line, size_t length)
{
	if (!lines->any_event && lines->place == PLAIN_TEXT &&
	    (!strncasecmp(line, "<!DOCTYPE html", 14) || !strncasecmp(line, "<html", 5)))
		lines->place = PAGE_MARKUP;
	return lines->place == PLAIN_TEXT ? take_line(lines, line) :
					    take_page_line(lines, line, length);
}

void ftrace_lines_finish(struct ftrace_lines *lines)
{
	dispatch_finish(lines->dispatch, lines->said_whole && !lines->said_wrapped);
}
