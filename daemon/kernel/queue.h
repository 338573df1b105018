/* queue.h: copies of up to TRACE_INJECT_LIMIT events, given back by time. */
#pragma once

#include "kernel/heap.h"
#include "kernel/source.h"

/* For an event's comm and texts together; what is past it is cut. */
#define QUEUED_TEXT_BYTES 320

struct queued_event {
	struct trace_event event;
	char texts[QUEUED_TEXT_BYTES];
	struct queued_event *next_free;
};

struct event_queue {
	struct heap heap;
	struct queued_event *copies;
	size_t copies_used;
	struct queued_event *free;
	uint64_t added;
};

void queue_init(struct event_queue *queue);
void queue_free(struct event_queue *queue);

static inline bool queue_is_full(const struct event_queue *queue)
{
	return !queue->free && queue->copies_used == TRACE_INJECT_LIMIT;
}

/* NEVER if it is empty. */
static inline uint64_t queue_first_ns(const struct event_queue *queue)
{
	return queue->heap.count ? queue->heap.items[0].time_ns : NEVER;
}

void queue_add(struct event_queue *queue, const struct trace_event *event);

/* The earliest, which stays valid until it is given back. */
struct queued_event *queue_take(struct event_queue *queue);
void queue_give_back(struct event_queue *queue, struct queued_event *copy);
