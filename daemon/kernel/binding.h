/* binding.h: a shape tied to one kernel's format file, to read raw records by. */
#pragma once

#include "core/bytes.h"
#include "kernel/pattern.h"

/* Every record begins with its event's id, flags, preemption count and thread. */
#define RECORD_COMMON_BYTES 8
#define RECORD_ID_LIMIT 65536

struct binding;

static inline unsigned int record_id(const void *record)
{
	return load_number(record, sizeof(uint16_t));
}

static inline uint32_t record_pid(const void *record)
{
	return load_number((const char *)record + 4, sizeof(uint32_t));
}

/* True if a kernel may have @shape under this system and name. */
bool shape_is_named(const struct event_shape *shape, const char *system, const char *name);

/* True if one of @shapes has the name of the event in this format file. */
bool binding_is_wanted(const struct event_shape *shapes, const char *system, const char *format,
		       size_t length);

/* Takes the first of @shapes that fits the format file. NULL if none does. */
struct binding *binding_new(const struct event_shape *shapes, const char *system,
			    const char *format, size_t length);
void binding_free(struct binding *binding);

const struct event_shape *binding_shape(const struct binding *binding);
unsigned int binding_id(const struct binding *binding);

/* Sets @event's shape, pid, in_interrupt and slots. False if the record is too short. */
bool binding_read(const struct binding *binding, const void *record, size_t size,
		  struct trace_event *event, struct event_strings *strings);
