/* line_task.h: inside line.c, the thread that a line of text begins with. */
#pragma once

#include "formats/line.h"

/* Reads @start to @end by parts->layout, and sets @event's pid, tgid and comm. */
bool line_parse_task(const char *start, const char *end, struct trace_line *parts,
		     struct trace_event *event);
