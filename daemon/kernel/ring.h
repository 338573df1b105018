/*
 * ring.h: one CPU's ring in a live instance. Only one page is held here; the
 * rest waits in the kernel, which counts what it must overwrite.
 */
#pragma once

#include "core/collector.h"
#include "kernel/instance.h"

struct ring {
	struct page_cursor cursor;
	/* The cursor is at a record that has not been handed on. */
	bool pending;
	unsigned int cpu;
	/* Both are the instance's. */
	int fd;
	int stats;
	/* Records met so far, to compare with the kernel's count. */
	uint64_t records;
	const struct instance *instance;
	const struct environment *environment;
	struct event *readable;
	unsigned char page[];
};

struct ring *ring_open(const struct environment *environment, const struct instance *instance,
		       unsigned int cpu);
void ring_close(struct ring *ring);

/* Moves on to the next record, and returns ring->pending. */
bool ring_advance(struct ring *ring);

/* Has the loop woken, once, when an event comes. */
void ring_watch(struct ring *ring);

/* True, once, if someone else has read or cleared events of this ring. */
bool ring_was_robbed(struct ring *ring);
