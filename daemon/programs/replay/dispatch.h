/* dispatch.h: those who want a capture's ftrace events, and what the readers owe them. */
#pragma once

#include "formats/named_event.h"
#include "programs/replay/replay.h"

#define LISTENER_LIMIT HUB_COLLECTOR_LIMIT

struct listener {
	const char *name;
	void *self;
	const struct event_shape *shapes;
	void (*feed)(void *self, const struct trace_event *event);
	void (*gap)(void *self, unsigned int cpu, uint64_t count, uint64_t time_ns);
	/* Its events alone do not make a capture usable. */
	bool supporting;
	/* The first release named a gap by this. May be NULL. */
	const char *section;
};

/* For each listener, its first shape of this name; or NULL. */
struct wanted_name {
	char name[EVENT_NAME_BYTES];
	const struct event_shape *shapes[LISTENER_LIMIT];
};

struct dispatch_cpu {
	uint64_t lost;
	bool seen;
};

struct dispatch {
	struct replay *replay;
	struct listener listeners[LISTENER_LIMIT];
	size_t count;
	struct table *names;
	/* The latest of the CPUs' first events. */
	uint64_t last_start_ns;
	bool any_seen;
	struct dispatch_cpu cpus[CPU_LIMIT];
};

struct dispatch *dispatch_new(struct replay *replay);
void dispatch_free(struct dispatch *dispatch);

/* @name is padded with zeros. NULL if nobody wants it. */
const struct wanted_name *dispatch_find(const struct dispatch *dispatch,
					const char name[EVENT_NAME_BYTES]);

/* An event that @listener wants could not be read: to it, that one is lost. */
void dispatch_unread(struct dispatch *dispatch, const struct listener *listener, const char *name,
		     const struct trace_event *event);

/* Notes a loss. It is told with the CPU's next event, which gives it a time. */
void dispatch_lose(struct dispatch *dispatch, unsigned int cpu, uint64_t count);
void dispatch_tell_loss(struct dispatch *dispatch, unsigned int cpu, uint64_t time_ns);

/* Call it for every event, wanted or not, before dispatch_feed(). */
static inline void dispatch_see(struct dispatch *dispatch, unsigned int cpu, uint64_t time_ns)
{
	replay_advance(dispatch->replay, time_ns);
	if (!dispatch->cpus[cpu].seen) {
		dispatch->cpus[cpu].seen = dispatch->any_seen = true;
		dispatch->last_start_ns = MAX(dispatch->last_start_ns, time_ns);
	}
	if (dispatch->cpus[cpu].lost)
		dispatch_tell_loss(dispatch, cpu, time_ns);
}

static inline void dispatch_feed(struct dispatch *dispatch, const struct listener *listener,
				 const struct trace_event *event)
{
	dispatch->replay->events += !listener->supporting;
	listener->feed(listener->self, event);
}

/* @whole: the capture proves that it lost nothing at its start. */
void dispatch_finish(struct dispatch *dispatch, bool whole);
