/* line.h: the parts of one line of ftrace, `trace-cmd report` or `perf script`. */
#pragma once

#include "formats/named_event.h"

/* The latency format cuts a thread's name to this. */
#define LINE_LATENCY_COMM_LENGTH 8

struct trace_line {
	enum { LAYOUT_FTRACE, LAYOUT_LATENCY, LAYOUT_PERF } layout;
	/* Else its time is a bare number: a clock's ticks, or trace-cmd's nanoseconds. */
	bool has_unit;
	char comm[EVENT_COMM_BYTES];
	/* Padded with zeros. Empty if the line has none, as the function tracer's have not. */
	char name[EVENT_NAME_BYTES];
	/* What the event's pattern must match: in the line, or in @reworded. */
	const char *text;
	char reworded[EVENT_LINE_BYTES];
};

static inline bool line_is_name_byte(char byte)
{
	static const bool table[256] = {
		['0' ... '9'] = true, ['A' ... 'Z'] = true, ['_'] = true, ['a' ... 'z'] = true
	};

	return table[(unsigned char)byte];
}

/* Undoes a terminal's colours and a web page's no-break spaces. Returns the new length. */
size_t line_strip_styling(char *text, size_t length);

/* All lines end with NUL. If @line is an event, this fills all of @event but shape and slots. */
bool line_parse_event(const char *line, struct trace_line *parts, struct trace_event *event);

/* Puts parts->text back into the kernel's words, if trace-cmd changed them. */
void line_reword(struct trace_line *parts);

/* ftrace's and trace-cmd's loss markers. *@count may be UNKNOWN. */
bool line_parse_loss(const char *line, unsigned int *cpu, uint64_t *count);

/* What `perf script --show-lost-events` prints in an event's place. */
bool line_parse_perf_loss(const struct trace_line *parts, uint64_t *count);

/* The header that counts events. *@whole is set if none was overwritten. */
bool line_parse_entries(const char *line, bool *whole);

/* Any other line that ftrace, trace-cmd, perf or atrace put among events. */
bool line_is_header(const char *line);
