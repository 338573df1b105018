#include "views/span_copy.h"

#include "core/memory.h"

#define TOUCH_SPANS 8192

struct span_copy {
	const struct history *history;
	struct interval when;
	struct perfetto_export *perfetto_export;
	size_t capacity;
	size_t touched;
	bool copied;
	size_t count;
	/* The spans are in the order of their rings; each one's end here. */
	size_t ends[HISTORY_RINGS];
	size_t drawn;
	struct span spans[];
};

static size_t bytes_for(size_t capacity)
{
	return sizeof(struct span_copy) + capacity * sizeof(struct span);
}

struct span_copy *span_copy_new(const struct history *history, struct interval when,
				struct perfetto_export *perfetto_export)
{
	size_t capacity = history_capacity(history);
	struct span_copy *copy = memory_reserve(bytes_for(capacity));

	*copy = (struct span_copy){ history, when, perfetto_export, capacity };
	return copy;
}

void span_copy_free(struct span_copy *copy)
{
	if (copy)
		memory_release(copy, bytes_for(copy->capacity));
}

/* The copy must be made in one step, and most of its cost would be page faults. */
static bool touch_pages(struct span_copy *copy)
{
	size_t count = MIN(history_count(copy->history) - copy->touched, TOUCH_SPANS);

	memset(copy->spans + copy->touched, 0, count * sizeof(struct span));
	copy->touched += count;
	return count == TOUCH_SPANS;
}

static void copy_span(void *self, const struct span_ring *ring, const struct span *span)
{
	struct span_copy *copy = self;

	copy->spans[copy->count++] = *span;
}

static void take_spans(struct span_copy *copy)
{
	for (size_t i = 0; i < copy->history->ring_count; i++) {
		history_ring_each(&copy->history->rings[i], copy->when, copy_span, copy);
		copy->ends[i] = copy->count;
	}
	perfetto_export_note_overwritten(copy->perfetto_export, copy->history, copy->when);
	copy->copied = true;
}

static bool draw(struct span_copy *copy)
{
	size_t until = MIN(copy->drawn + SPAN_COPY_STEP_SPANS, copy->count);

	for (size_t i = 0; i < copy->history->ring_count; i++)
		while (copy->drawn < MIN(copy->ends[i], until))
			perfetto_export_add_span(copy->perfetto_export,
						 copy->history->rings[i].ring,
						 &copy->spans[copy->drawn++]);
	if (copy->drawn < copy->count)
		return false;
	perfetto_export_finish(copy->perfetto_export);
	return true;
}

bool span_copy_step(struct span_copy *copy)
{
	if (copy->copied)
		return draw(copy);
	if (!touch_pages(copy))
		take_spans(copy);
	return false;
}
