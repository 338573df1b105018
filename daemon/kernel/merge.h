/*
 * merge.h: hands a source's events to its owner and to the tap in time order,
 * from the CPUs' rings and from those that were injected.
 */
#pragma once

#include "kernel/binding.h"
#include "kernel/queue.h"
#include "kernel/ring.h"
#include "kernel/source.h"
#include "kernel/tasks.h"

struct merge {
	/* Every event up to here has been handed on. */
	uint64_t released_ns;
	/* The owner is being called, so the rings and bindings must stay as they are. */
	bool releasing;
	/* 0 while the rings are closed. */
	unsigned int cpu_count;
	/* The rest is private. */
	const struct environment *environment;
	const struct trace_source_config *config;
	const struct instance *instance;
	struct binding *const *bindings;
	struct tasks *tasks;
	struct event_queue injected;
	/* By CPU; NULL for one that has not been online. */
	struct ring **rings;
	unsigned int next_checked_cpu;
	struct heap pending;
	/* By event id: 1 more than its place in bindings, or 0. */
	uint8_t *places;
	struct event_strings strings;
};

/* Borrows all four. @bindings has INSTANCE_EVENT_LIMIT places. */
void merge_init(struct merge *merge, const struct environment *environment,
		const struct trace_source_config *config, const struct instance *instance,
		struct binding *const *bindings);
void merge_free(struct merge *merge);

/* Opens the ring of each CPU that is online and has none yet. */
void merge_open_rings(struct merge *merge);
void merge_close_rings(struct merge *merge);

/* Has the loop woken, once, when an event comes. */
void merge_watch_rings(struct merge *merge);

/* Looks at the next few rings, and gives a gap for each that someone else has read. */
void merge_check_rings(struct merge *merge, uint64_t now_ns);

/* Call it with false before the bindings change, and with true after. */
void merge_place_events(struct merge *merge, bool placed);

/* As trace_source_inject(). */
void merge_inject(struct merge *merge, const struct trace_event *event);

/* Hands on at most @limit events up to @until_ns, and returns how many. */
size_t merge_release(struct merge *merge, uint64_t until_ns, size_t limit);

/* True if the last merge_release() left nothing for later, and nothing was injected since. */
bool merge_is_empty(const struct merge *merge);

/* A gap of UNKNOWN events on every CPU. */
void merge_give_gaps(struct merge *merge, uint64_t time_ns);
