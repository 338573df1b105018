/* raw_events.h: the kernel's records, read by the formats that a trace.dat or perf.data holds. */
#pragma once

#include "kernel/binding.h"
#include "programs/replay/dispatch.h"

#define RAW_KIND_LIMIT 255
#define RAW_FORMAT_TOO_LARGE "the format of an event is past the limit of 64 KiB or 4096 operators"

/* An event that somebody wants. */
struct raw_kind {
	const struct wanted_name *name;
	/* By listener; NULL if the format fits none of its shapes. */
	struct binding *bindings[LISTENER_LIMIT];
	unsigned int listeners; /* a mask */
	/* For a trace.dat: 1 more than the first instance that had it. */
	unsigned int instance;
};

/* Set @dispatch, and zero the rest. */
struct raw_events {
	struct dispatch *dispatch;
	/* By event id: 1 more than its place in @kinds, or 0. */
	uint8_t places[RECORD_ID_LIMIT];
	struct raw_kind kinds[RAW_KIND_LIMIT];
	size_t kind_count;
	struct event_strings strings;
};

void raw_events_release(struct raw_events *raw);

/* Takes any event's format file. False for RAW_FORMAT_TOO_LARGE. */
bool raw_events_add(struct raw_events *raw, const char *system, const char *text, size_t length);

/* NULL if nobody wants @record. */
static inline struct raw_kind *raw_events_find(struct raw_events *raw, const void *record,
					       size_t size)
{
	size_t place = size < RECORD_COMMON_BYTES ? 0 : raw->places[record_id(record)];

	return place ? &raw->kinds[place - 1] : NULL;
}

/* @event has its time, CPU, comm and tgid. False if the record is too short. */
static inline bool raw_events_feed(struct raw_events *raw, const struct raw_kind *kind,
				   const void *record, size_t size, struct trace_event *event)
{
	for (unsigned int left = kind->listeners; left; left &= left - 1) {
		size_t i = __builtin_ctz(left);
		const struct listener *listener = &raw->dispatch->listeners[i];

		if (!kind->bindings[i])
			dispatch_unread(raw->dispatch, listener, kind->name->name, event);
		else if (binding_read(kind->bindings[i], record, size, event, &raw->strings))
			dispatch_feed(raw->dispatch, listener, event);
		else
			return false;
	}
	return true;
}
