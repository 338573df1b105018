/*
 * source.h: live events from a private tracefs instance, on the boot clock and
 * in time order across CPUs. It runs on the loop's thread, and asks for a tick
 * through environment_wake() only when there are events. What waits for the
 * opener or for the kernel is left to the worker, so no call here blocks.
 */
#pragma once

#include "kernel/event.h"

/* An event can be this much older than its arrival in a ring. */
#define TRACE_SLACK_NS (10 * NS_PER_MS)
/* How many events trace_source_inject() holds. */
#define TRACE_INJECT_LIMIT 8192

struct trace_source;

struct trace_source_config {
	/* The collector's name, which picks the instance in instance_plans.c. */
	const char *domain;
	const struct event_shape *shapes;
	/* Of each CPU's ring; 0 for 512 KiB. */
	uint64_t ring_bytes;
	void *owner;
	/* Optional. False keeps an event off; asked again at each refresh. */
	bool (*wanted)(void *owner, const struct event_shape *shape);
	/* Optional, as a source may be there only for the tap. As in collector_ops. */
	void (*feed)(void *owner, const struct trace_event *event);
	void (*gap)(void *owner, unsigned int cpu, uint64_t count, uint64_t time_ns);
	/*
	 * Optional. After a start, refresh, module or repair, the events are now as
	 * wanted() says, or it has failed. It may run within that call; it must not free us.
	 */
	void (*settled)(void *owner);
};

/* Touches nothing of the machine. @config is copied. */
struct trace_source *trace_source_new(const struct environment *environment,
				      const struct trace_source_config *config);
/* Taps what is left but feeds no more, and has the instance removed. */
void trace_source_free(struct trace_source *source);

/*
 * Begins to make the instance and to switch on the wanted events that the kernel
 * has, which may be none. It does nothing if it is started and has not failed.
 */
void trace_source_start(struct trace_source *source);

/* True from a start, module or repair until settled(). */
bool trace_source_starting(const struct trace_source *source);

/* If so, the next two say why. */
bool trace_source_failed(const struct trace_source *source);
const char *trace_source_reason(const struct trace_source *source);
const char *trace_source_remedy(const struct trace_source *source);

/* Hands on every event up to this moment, without the slack. */
void trace_source_flush(struct trace_source *source);

/* Call it when wanted() would answer differently. */
void trace_source_refresh(struct trace_source *source);

/* For collector_ops.changed(): picks up CPUs, and modules' events. */
void trace_source_changed(struct trace_source *source, const struct machine_change *change);

/* True if an event of this kind is switched on. */
bool trace_source_has(const struct trace_source *source, int kind);

/* True if the kernel has an event of this kind, wanted or not. Known once started. */
bool trace_source_offers(const struct trace_source *source, int kind);

/*
 * Queues a copy of an event from elsewhere, such as a BPF ring, to be tapped and
 * fed in its place in time. Inject what has come before each drain. It works
 * without a start too. If the queue is full, a drain makes room first.
 */
void trace_source_inject(struct trace_source *source, const struct trace_event *event);

struct trace_progress {
	/* Every event up to here has been fed: age the model to this, not to now. */
	uint64_t released_ns;
	/* When to drain again, or NEVER: the source then wakes the loop itself. */
	uint64_t next_ns;
};

/*
 * Feeds a bounded slice of the events up to @now_ns less the slack. At most once
 * a second it also checks the instance. If another tool has changed it, it is
 * set up again and every CPU gets a gap of UNKNOWN events.
 */
struct trace_progress trace_source_drain(struct trace_source *source, uint64_t now_ns);

/* True from when another tool's change is found until it is undone. */
bool trace_source_repairing(const struct trace_source *source);

/* How often another tool's change was found and undone. */
uint64_t trace_source_repairs(const struct trace_source *source);
