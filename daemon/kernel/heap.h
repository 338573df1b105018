/* heap.h: picks the earliest of many, for merging by time. Ties keep their order. */
#pragma once

#include "common/util.h"

struct heap_item {
	uint64_t time_ns;
	uint64_t order;
	void *value;
};

/* The user provides the room. items[0] is the earliest. */
struct heap {
	struct heap_item *items;
	size_t count;
};

static inline bool heap_before(const struct heap_item *a, const struct heap_item *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->order < b->order;
}

static inline void heap_push(struct heap *heap, struct heap_item item)
{
	size_t at = heap->count++;

	for (; at && heap_before(&item, &heap->items[(at - 1) / 2]); at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = item;
}

/* Call it after items[0] has been given a later time. */
static inline void heap_settle(struct heap *heap)
{
	struct heap_item item = heap->items[0];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		child += child + 1 < heap->count &&
			 heap_before(&heap->items[child + 1], &heap->items[child]);
		if (!heap_before(&heap->items[child], &item))
			break;
		heap->items[at] = heap->items[child];
	}
	heap->items[at] = item;
}

static inline void heap_pop(struct heap *heap)
{
	heap->items[0] = heap->items[--heap->count];
	heap_settle(heap);
}
