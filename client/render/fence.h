/* fence.h: what the files that show fences share. */
#pragma once

#include <jansson.h>

#define FENCE_STREAM_TITLES "TIME            NUMBER PROCESS    TRACK      DEPS  QUEUE    RUN RESULT"

/* One span of `stream --fences`. What is short and untroubled is summed up each second. */
void fence_print_span(const json_t *span, double wall_offset_ns);

/* The path of a Why reply, on a time axis. */
void fence_print_chart(const json_t *why);
