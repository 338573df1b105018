/* dispatch.h: those who want a capture's ftrace events, and what the readers owe them. */
#pragma once

#include "kernel/event.h"
#include "programs/replay/replay.h"

#define LISTENER_LIMIT (HUB_COLLECTOR_LIMIT + 1)

struct listener {
	const char *name;
	void *self;
	const struct event_shape *shapes;
	void (*feed)(void *self, const struct trace_event *event);
	void (*gap)(void *self, unsigned int cpu, uint64_t count, uint64_t time_ns);
	/* Its events alone do not make a capture usable. */
	bool bystander;
};

struct audience_cpu {
	uint64_t lost;
	bool seen;
};

struct audience {
	struct replay *replay;
	struct listener listeners[LISTENER_LIMIT];
	size_t count;
	/* The latest of the CPUs' first events. */
	uint64_t last_start_ns;
	bool any_seen;
	struct audience_cpu cpus[CPU_LIMIT];
};

/* Release it with free(). */
struct audience *audience_new(struct replay *replay);

/* Notes a loss. It is told with the CPU's next event, which gives it a time. */
void audience_lose(struct audience *audience, unsigned int cpu, uint64_t count);
void audience_tell_loss(struct audience *audience, unsigned int cpu, uint64_t time_ns);

/* Call it for every event, wanted or not, before audience_feed(). */
static inline void audience_see(struct audience *audience, unsigned int cpu, uint64_t time_ns)
{
	replay_advance(audience->replay, time_ns);
	if (!audience->cpus[cpu].seen) {
		audience->cpus[cpu].seen = audience->any_seen = true;
		audience->last_start_ns = MAX(audience->last_start_ns, time_ns);
	}
	if (audience->cpus[cpu].lost)
		audience_tell_loss(audience, cpu, time_ns);
}

static inline void audience_feed(struct audience *audience, const struct listener *listener,
				 const struct trace_event *event)
{
	audience->replay->events += !listener->bystander;
	listener->feed(listener->self, event);
}

/* @whole: the capture proves that it lost nothing at its start. */
void audience_finish(struct audience *audience, bool whole);
