#include "programs/replay/ftrace_lines.h"

#include <inttypes.h>

#include "common/text.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/threads.h"
#include "formats/line.h"
#include "programs/replay/bare_times.h"
#include "programs/replay/dispatch.h"

#define RECORDING_BANNER "# recorded by hyptracectl"
/* CPUs' clocks may disagree by so much. */
#define ORDER_SLACK_NS (20 * NS_PER_US)
/* A held-up writer or an unsteady clock makes a few events late. One later than this is lost. */
#define LATE_LIMIT_NS (100 * NS_PER_MS)
/* A CPU's first event that is so late shows that the CPUs' files were joined. */
#define JOINED_NS NS_PER_MS
/* With more than one late, or lost, in so many, the file is not in time order. */
#define LATE_SHARE 20
#define LOST_SHARE 100
/* With so many of them, there is no use in reading on. */
#define LATE_ENOUGH 10000

#define RECENT_NAMES 61

struct recent_name {
	char name[EVENT_NAME_BYTES];
	const struct wanted_name *wanted;
};

struct ftrace_lines {
	struct dispatch *dispatch;
	const uint64_t *line;
	enum { PLAIN_TEXT, PAGE_MARKUP, PAGE_TRACE } place;
	uint64_t events;
	uint64_t latest_ns;
	uint64_t late_events;
	uint64_t first_late_line;
	bool joins_cpus;
	uint64_t lost_events;
	uint64_t first_lost_line;
	/* Set if the first event's time has no unit. */
	enum bare_times bare_times;
	uint64_t first_bare_line;
	/* In our own files a plain loss marker is the hypervisor's alone. */
	bool is_recording;
	bool said_whole;
	bool said_wrapped;
	struct recent_name recent[RECENT_NAMES];
	struct trace_line parts;
	struct event_strings strings;
};

struct ftrace_lines *ftrace_lines_new(struct replay *replay, const uint64_t *line)
{
	struct ftrace_lines *lines = memory_new(1, sizeof(*lines));

	lines->dispatch = dispatch_new(replay);
	lines->line = line;
	return lines;
}

void ftrace_lines_free(struct ftrace_lines *lines)
{
	if (!lines)
		return;
	dispatch_free(lines->dispatch);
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

/* In the kernel's wording, or else field by field, as `trace-cmd report -R` has it. */
static bool match_any(struct ftrace_lines *lines, const struct event_shape *first,
		      struct trace_event *event)
{
	struct named_event named;

	for (const struct event_shape *shape = first; shape->name; shape++)
		if ((shape == first || !strcmp(shape->name, first->name)) &&
		    pattern_match(shape, lines->parts.text, event, &lines->strings))
			return true;
	named_event_begin(&named, lines->parts.name, strlen(lines->parts.name));
	named_event_parse(&named, lines->parts.text);
	return named_event_fill(&named, first, event, &lines->strings);
}

static void note_unread_line(struct ftrace_lines *lines)
{
	struct replay *replay = lines->dispatch->replay;

	replay->unread_line = replay->unread_line ?: *lines->line;
}

/* The hypervisor's own layout is the only one in which its events are read. */
static bool lose_hyp_event(struct ftrace_lines *lines, const char *text, size_t length)
{
	const char *name = memmem(text, length, "hyp_e", 5);
	size_t left = name ? length - (name - text) : 0;

	if (left >= 9 && !memcmp(name, "hyp_enter", 9))
		replay_note_unread(lines->dispatch->replay, "hyp_enter");
	else if (left >= 8 && !memcmp(name, "hyp_exit", 8))
		replay_note_unread(lines->dispatch->replay, "hyp_exit");
	else
		return false;
	note_unread_line(lines);
	return true;
}

/* By a word that a colon and a space follow. */
static const struct wanted_name *find_named(const struct ftrace_lines *lines, const char *text,
					    size_t length)
{
	const struct wanted_name *wanted = NULL;

	for (const char *at = text; !wanted && (at = memmem(at, text + length - at, ": ", 2));
	     at++) {
		char name[EVENT_NAME_BYTES] = "";
		const char *start = at;

		while (start > text && line_is_name_byte(start[-1]))
			start--;
		memcpy(name, start, MIN((size_t)(at - start), sizeof(name) - 1));
		wanted = dispatch_find(lines->dispatch, name);
	}
	return wanted;
}

bool ftrace_lines_lose(struct ftrace_lines *lines, const char *text, size_t length)
{
	const struct wanted_name *wanted = find_named(lines, text, length);
	const struct trace_event event = { .time_ns = lines->dispatch->replay->hub->now_ns };

	if (!wanted)
		return lose_hyp_event(lines, text, length);
	note_unread_line(lines);
	for (size_t i = 0; i < lines->dispatch->count; i++)
		if (wanted->shapes[i])
			dispatch_unread(lines->dispatch, &lines->dispatch->listeners[i],
					wanted->name, &event);
	return true;
}

static bool take_unwanted(struct ftrace_lines *lines, struct trace_event *event)
{
	const struct trace_line *parts = &lines->parts;
	uint64_t count;

	if (parts->name[0] == 'h' && !strcmp(parts->name, gap_shape.name))
		return take_gap(lines, event);
	if (parts->name[0])
		return parts->name[0] != 'h' ||
		       !lose_hyp_event(lines, parts->name, strlen(parts->name));
	if (line_parse_perf_loss(parts, &count))
		dispatch_lose(lines->dispatch, event->cpu, count);
	return !ftrace_lines_lose(lines, parts->text, strlen(parts->text));
}

/* The scheduler's events have the whole of a name that the latency format has cut. */
static void complete_comm(struct ftrace_lines *lines, const struct trace_event *event)
{
	struct threads *threads = lines->dispatch->replay->hub->environment.threads;
	const char *known = threads_peek(threads, event->pid)->name;

	if (!strncmp(known, lines->parts.comm, LINE_LATENCY_COMM_LENGTH))
		TEXT_SET(lines->parts.comm, known);
}

/* False if it comes too late to be used. */
static COLD bool take_late(struct ftrace_lines *lines, const struct trace_event *event)
{
	if (!lines->late_events++)
		lines->first_late_line = *lines->line;
	lines->joins_cpus |= !lines->dispatch->cpus[event->cpu].seen &&
			     event->time_ns + JOINED_NS < lines->latest_ns;
	if (event->time_ns + LATE_LIMIT_NS >= lines->latest_ns)
		return true;
	if (!lines->lost_events++)
		lines->first_lost_line = *lines->line;
	dispatch_lose(lines->dispatch, event->cpu, 1);
	return false;
}

static COLD void examine_bare_times(struct ftrace_lines *lines)
{
	size_t length;
	const char *head = capture_head(lines->dispatch->replay->capture, &length);

	lines->bare_times = bare_times_examine(head, length);
	lines->first_bare_line = *lines->line;
}

/* False if it is wanted but fits no shape. */
static bool feed_event(struct ftrace_lines *lines, const struct wanted_name *wanted,
		       struct trace_event *event)
{
	bool understood = true;

	line_reword(&lines->parts);
	if (lines->parts.layout == LAYOUT_LATENCY)
		complete_comm(lines, event);
	for (size_t i = 0; i < lines->dispatch->count; i++) {
		if (!wanted->shapes[i])
			continue;
		if (match_any(lines, wanted->shapes[i], event)) {
			dispatch_feed(lines->dispatch, &lines->dispatch->listeners[i], event);
			continue;
		}
		understood = false;
		note_unread_line(lines);
		dispatch_unread(lines->dispatch, &lines->dispatch->listeners[i], wanted->name,
				event);
	}
	return understood;
}

/* A capture has few names, and hashing each line's was 7% of the instructions. */
static const struct wanted_name *find_recent(struct ftrace_lines *lines, const char *name)
{
	uint64_t mixed =
		load_number(name, 8) + load_number(name + 8, 8) + load_number(name + 16, 8);
	struct recent_name *recent = &lines->recent[mixed % RECENT_NAMES];

	if (memcmp(recent->name, name, sizeof(recent->name)) != 0) {
		memcpy(recent->name, name, sizeof(recent->name));
		recent->wanted = dispatch_find(lines->dispatch, name);
	}
	return recent->wanted;
}

static bool take_event(struct ftrace_lines *lines, struct trace_event *event)
{
	const struct wanted_name *wanted = find_recent(lines, lines->parts.name);

	if (!lines->parts.has_unit) {
		if (!lines->events && !lines->bare_times)
			examine_bare_times(lines);
		/* After times with a unit, one without is damage. */
		if (lines->bare_times <= BARE_TICKS)
			return lines->bare_times == BARE_TICKS;
	}
	lines->events++;
	if (wanted && event->time_ns + ORDER_SLACK_NS < lines->latest_ns && !lines->is_recording &&
	    !take_late(lines, event))
		return true;
	lines->latest_ns = MAX(lines->latest_ns, event->time_ns);
	dispatch_see(lines->dispatch, event->cpu, event->time_ns);
	return wanted ? feed_event(lines, wanted, event) : take_unwanted(lines, event);
}

static bool take_line(struct ftrace_lines *lines, const char *line)
{
	struct trace_event event;
	unsigned int cpu;
	uint64_t count;
	bool whole;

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
	return line_is_header(line);
}

/* A systrace page's own script quotes trace lines, so only its data blocks count. */
static bool take_page_line(struct ftrace_lines *lines, const char *line, size_t length)
{
	char bare[EVENT_LINE_BYTES];
	uint64_t unread;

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
	unread = lines->dispatch->replay->unread;
	if (!take_line(lines, bare) && unread == lines->dispatch->replay->unread)
		ftrace_lines_lose(lines, line, length);
	return true;
}

bool ftrace_lines_feed(struct ftrace_lines *lines, const char *line, size_t length)
{
	if (!lines->events && lines->place == PLAIN_TEXT &&
	    (!strncasecmp(line, "<!DOCTYPE html", 14) || !strncasecmp(line, "<html", 5)))
		lines->place = PAGE_MARKUP;
	return lines->place == PLAIN_TEXT ? take_line(lines, line) :
					    take_page_line(lines, line, length);
}

static bool is_out_of_order(const struct ftrace_lines *lines)
{
	return lines->joins_cpus || lines->late_events * LATE_SHARE > lines->events ||
	       lines->lost_events * LOST_SHARE > lines->events;
}

bool ftrace_lines_is_refused(const struct ftrace_lines *lines)
{
	return lines->bare_times == BARE_TICKS ||
	       (lines->late_events > LATE_ENOUGH && is_out_of_order(lines));
}

bool ftrace_lines_finish(struct ftrace_lines *lines)
{
	const char *name = lines->dispatch->replay->hub->capture;

	if (lines->bare_times == BARE_TICKS) {
		log_error("%s: the time at line %" PRIu64 " has no unit, and its clock seems to "
			  "count ticks; record with the clock mono. If the clock was boot, add a "
			  "first line \"" BARE_TIMES_BANNER "\"",
			  name, lines->first_bare_line);
		return false;
	}
	if (is_out_of_order(lines)) {
		log_error("%s is not in time order: time goes back at line %" PRIu64
			  ". Sort its lines by time if it joins the CPUs' files, or split it there "
			  "if it joins two captures",
			  name, lines->first_late_line);
		return false;
	}
	if (lines->bare_times == BARE_EITHER)
		log_warning(
			"%s: its times have no unit, and are read as nanoseconds. That is right "
			"for the clock boot; with x86-tsc every duration is wrong. Give the "
			"trace.dat, which names its clock, or add a first line \"" BARE_TIMES_BANNER
			"\"",
			name);
	if (lines->lost_events)
		log_warning("%s: events out of time order count as lost: %" PRIu64
			    ", the first at line %" PRIu64,
			    name, lines->lost_events, lines->first_lost_line);
	dispatch_finish(lines->dispatch, lines->said_whole && !lines->said_wrapped);
	return true;
}
