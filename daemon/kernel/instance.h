/* instance.h: a tracefs instance of our own: its settings and its events. */
#pragma once

#include "kernel/binding.h"
#include "kernel/page.h"
#include "kernel/source.h"

#define INSTANCE_EVENT_LIMIT 128

struct instance_event {
	struct binding *binding;
	bool enabled;
};

/* Starts as instance_init() leaves it. */
struct instance {
	const char *tracefs;
	char path[256];
	/* Its last close, even by SIGKILL, stops the tracing and frees the rings. */
	int free_buffer;
	/* Readable once someone has written to `trace`. */
	int emptied;
	struct page_layout layout;
	uint64_t settings_hash;
	/* Those of the shapes that the kernel has. */
	struct instance_event events[INSTANCE_EVENT_LIMIT];
	size_t event_count;
	size_t next_filter;
	/* The file that instance_create() failed at. */
	const char *failed_at;
};

void instance_init(struct instance *instance, const char *tracefs, const char *domain);

static inline bool instance_exists(const struct instance *instance)
{
	return instance->free_buffer >= 0;
}

/* Makes it with no events, or takes over one that is left. */
int instance_create(struct instance *instance, uint64_t ring_bytes);

/* Its rings must be closed first. Safe on one that we did not make. */
void instance_remove(struct instance *instance);

/* Switches on what is wanted and off what is not. True if an event that was on has gone. */
bool instance_select(struct instance *instance, const struct trace_source_config *config);

/* @pids is a list with spaces, or "" for every thread. */
int instance_follow(struct instance *instance, const char *pids);

/* False if someone else has changed a setting, an event or a filter. */
bool instance_is_intact(struct instance *instance);

/* The first of @shapes that fits the kernel's event of @shape's name; or NULL. */
struct binding *instance_bind(const char *tracefs, const struct event_shape *shapes,
			      const struct event_shape *shape);
