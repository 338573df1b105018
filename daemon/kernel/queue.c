#include "kernel/queue.h"

#include <string.h>

#include "common/text.h"
#include "core/memory.h"

void queue_init(struct event_queue *queue)
{
	*queue = (struct event_queue){
		.heap.items = memory_reserve(TRACE_INJECT_LIMIT * sizeof(struct heap_item)),
		.copies = memory_reserve(TRACE_INJECT_LIMIT * sizeof(struct queued_event)),
	};
}

void queue_free(struct event_queue *queue)
{
	memory_release(queue->heap.items, TRACE_INJECT_LIMIT * sizeof(struct heap_item));
	memory_release(queue->copies, TRACE_INJECT_LIMIT * sizeof(struct queued_event));
}

static const char *keep_text(struct queued_event *copy, size_t *used, const char *text)
{
	char *kept = copy->texts + *used;

	text_set(kept, MIN(EVENT_TEXT_BYTES, QUEUED_TEXT_BYTES - *used), text);
	*used = MIN(*used + strlen(kept) + 1, QUEUED_TEXT_BYTES - 1);
	return kept;
}

void queue_add(struct event_queue *queue, const struct trace_event *event)
{
	struct queued_event *copy =
		queue->free ? queue->free : &queue->copies[queue->copies_used++];
	size_t used = 0;

	queue->free = copy->next_free;
	copy->event = *event;
	copy->event.comm = keep_text(copy, &used, event->comm);
	for (unsigned int slot = 0; slot < EVENT_SLOTS; slot++)
		if (event_text(event, slot))
			copy->event.texts[slot] = keep_text(copy, &used, event->texts[slot]);
	heap_push(&queue->heap, (struct heap_item){ event->time_ns, queue->added++, copy });
}

struct queued_event *queue_take(struct event_queue *queue)
{
	struct queued_event *copy = queue->heap.items[0].value;

	heap_pop(&queue->heap);
	return copy;
}

void queue_give_back(struct event_queue *queue, struct queued_event *copy)
{
	copy->next_free = queue->free;
	queue->free = copy;
}
