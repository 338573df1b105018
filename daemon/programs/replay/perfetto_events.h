/* perfetto_events.h: the messages of Perfetto's FtraceEvent that we use, as our events. */
#pragma once

#include "formats/protobuf.h"
#include "hyp/event.h"
#include "kernel/pattern.h"

/* The fields that every FtraceEvent has. */
enum { FTRACE_TIMESTAMP = 1, FTRACE_PID = 2, FTRACE_FLAGS = 5 };

#define PERFETTO_FIELDS 16

/* One event's name and fields, by the kernel's names. */
struct named_event {
	char name[64];
	size_t count;
	struct {
		struct bytes name;
		struct wire_field value;
	} fields[PERFETTO_FIELDS];
};

/* The field of an FtraceEvent that holds the event itself. */
struct wire_field perfetto_payload(struct bytes event);

/* True if @payload is the hypervisor's; it then sets @event's type, value and name. */
bool perfetto_hyp_event(const struct wire_field *payload, struct hyp_event *event);

/* False if @payload is of no event that we know. */
bool perfetto_name_event(const struct wire_field *payload, struct named_event *named);

/* Fills @event's shape and slots by the first of @shapes that fits. */
bool perfetto_fill_event(const struct named_event *named, const struct event_shape *shapes,
			 struct trace_event *event, struct event_strings *strings);
