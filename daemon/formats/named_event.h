/* named_event.h: an event as fields with the kernel's names, as Perfetto and `report -R` have it.
 */
#pragma once

#include "core/bytes.h"
#include "kernel/pattern.h"

#define NAMED_FIELDS 16
#define EVENT_NAME_BYTES 64

struct named_value {
	struct bytes name;
	/* A number that was read from text has that text too. ABSENT is empty and 0. */
	enum { VALUE_ABSENT, VALUE_NUMBER, VALUE_TEXT } kind;
	uint64_t number;
	struct bytes text;
};

struct named_event {
	/* Padded with zeros, as it is a table's key. */
	char name[EVENT_NAME_BYTES];
	size_t count;
	struct named_value fields[NAMED_FIELDS];
};

void named_event_begin(struct named_event *named, const char *name, size_t length);

/* It borrows the value's bytes. Those past NAMED_FIELDS are left out. */
void named_event_add(struct named_event *named, struct named_value value);

/* Adds the fields of "comm=Web Content pid=7", and borrows from it. */
void named_event_parse(struct named_event *named, const char *text);

const struct named_value *named_event_find(const struct named_event *named, const char *field);

/* Fills @event's shape and slots by the first of @shapes that has its name and fits. */
bool named_event_fill(const struct named_event *named, const struct event_shape *shapes,
		      struct trace_event *event, struct event_strings *strings);
