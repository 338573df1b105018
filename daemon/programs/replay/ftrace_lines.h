/* ftrace_lines.h: the lines of a text capture that are not the hypervisor's. */
#pragma once

#include "programs/replay/replay.h"

struct ftrace_lines;

struct ftrace_lines *ftrace_lines_new(struct replay *replay);
void ftrace_lines_free(struct ftrace_lines *lines);

/*
 * @line has no line end and is followed by a NUL. True if it is an event,
 * wanted or not, or a header; false if it is malformed, which the caller counts.
 */
bool ftrace_lines_feed(struct ftrace_lines *lines, const char *line, size_t length);

/* After the last line: sets replay->whole_from_ns. */
void ftrace_lines_finish(struct ftrace_lines *lines);
