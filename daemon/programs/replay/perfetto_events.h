/* perfetto_events.h: the messages of Perfetto's FtraceEvent that we use, as our events. */
#pragma once

#include "core/protobuf.h"
#include "core/table.h"
#include "formats/named_event.h"
#include "hyp/event.h"

/* The fields that every FtraceEvent has. */
enum { FTRACE_TIMESTAMP = 1, FTRACE_PID = 2, FTRACE_FLAGS = 5 };

enum { SCHED_SWITCH = 4, SCHED_WAKING = 20 };
enum {
	SWITCH_PREV_COMM = 1,
	SWITCH_PREV_PID,
	SWITCH_PREV_PRIO,
	SWITCH_PREV_STATE,
	SWITCH_NEXT_COMM,
	SWITCH_NEXT_PID,
	SWITCH_NEXT_PRIO,
};

/* In the dense encoding, the trace itself describes the messages from this number up. */
#define PERFETTO_FIRST_DENSE 65536

/* Release it with table_free(). */
struct table *perfetto_descriptors_new(void);

/* Takes a bundle's GenericEventDescriptor. */
void perfetto_add_descriptor(struct table *descriptors, struct bytes descriptor);

/* The field of an FtraceEvent that holds the event itself. */
struct wire_field perfetto_payload(struct bytes event);

/* True if @payload is the hypervisor's; it then sets @event's type, value and name. */
bool perfetto_hyp_event(const struct wire_field *payload, struct hyp_event *event);

/* True if perfetto_name_event() may know @payload, once it has every descriptor. */
bool perfetto_may_name(const struct wire_field *payload);

/* False if @payload is of no event that we know. @named borrows from both. */
bool perfetto_name_event(const struct table *descriptors, const struct wire_field *payload,
			 struct named_event *named);
