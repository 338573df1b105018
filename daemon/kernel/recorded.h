/* recorded.h: the events that BPF sums in the kernel, traced as well while someone records. */
#pragma once

#include "kernel/source.h"

/* Set the first three members, and zero the rest. */
struct recorded {
	const struct environment *environment;
	const char *collector;
	const struct event_shape *shapes;
	/* NULL unless it is tracing. */
	struct trace_source *source;
};

/* Traces if @wanted and the tap is set, and else stops. True if it is tracing. */
bool recorded_follow(struct recorded *recorded, bool wanted, uint64_t now_ns);

/* As those of trace_source; they do nothing unless it is tracing. */
void recorded_changed(struct recorded *recorded, const struct machine_change *change);
bool recorded_is_starting(const struct recorded *recorded);
uint64_t recorded_drain(struct recorded *recorded, uint64_t now_ns);
