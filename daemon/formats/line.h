/* line.h: the parts of one line of ftrace or `trace-cmd report` text. */
#pragma once

#include "kernel/event.h"

#define LINE_NAME_BYTES 64

struct trace_line {
	char comm[EVENT_COMM_BYTES];
	char name[LINE_NAME_BYTES];
	/* What the event's pattern must match: in the line, or in @reworded. */
	const char *text;
	char reworded[EVENT_LINE_BYTES];
};

/* All lines end with NUL. If @line is an event, this fills all of @event but shape and slots. */
bool line_parse_event(const char *line, struct trace_line *parts, struct trace_event *event);

/* Puts parts->text back into the kernel's words, if trace-cmd changed them. */
void line_reword(struct trace_line *parts);

/* ftrace's and trace-cmd's loss markers. *@count may be UNKNOWN. */
bool line_parse_loss(const char *line, unsigned int *cpu, uint64_t *count);

/* The header that counts events. *@whole is set if none was overwritten. */
bool line_parse_entries(const char *line, bool *whole);

/* Any other line that ftrace, trace-cmd or atrace put among events. */
bool line_is_header(const char *line);
