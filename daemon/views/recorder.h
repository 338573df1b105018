/* recorder.h: the flight recorder. Its name is "incidents", as its stream's is. */
#pragma once

#include "kernel/event.h"
#include "views/hub.h"

extern const struct view_ops recorder_view;

/* In a replay it takes the scheduler's events as a collector would; @self is the view. */
extern const struct event_shape cpu_wait_shapes[];
void recorder_feed(void *self, const struct trace_event *event);
void recorder_gap(void *self, unsigned int cpu, uint64_t count, uint64_t time_ns);
