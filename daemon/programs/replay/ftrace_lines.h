/* ftrace_lines.h: the lines of a text capture that are not the hypervisor's. */
#pragma once

#include "programs/replay/replay.h"

struct ftrace_lines;

/* *@line is kept at the number of the line that is being read. */
struct ftrace_lines *ftrace_lines_new(struct replay *replay, const uint64_t *line);
void ftrace_lines_free(struct ftrace_lines *lines);

/*
 * @line has no line end and is followed by a NUL. True if it is an event,
 * wanted or not, or a header; false if it is malformed, which the caller counts.
 */
bool ftrace_lines_feed(struct ftrace_lines *lines, const char *line, size_t length);

/* For text that nobody could read. True if it names one of our events, which is then lost. */
bool ftrace_lines_lose(struct ftrace_lines *lines, const char *text, size_t length);

/* There is no use in reading on, as ftrace_lines_finish() will fail. */
bool ftrace_lines_is_refused(const struct ftrace_lines *lines);

/* After the last line: sets replay->whole_from_ns, or reports why its times are of no use. */
bool ftrace_lines_finish(struct ftrace_lines *lines);
