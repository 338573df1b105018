#include "views/span_copy.h"

#include "core/memory.h"

#define TOUCH_SPANS 8192

struct still {
	const struct history *history;
	struct interval when;
	struct picture *picture;
	size_t capacity;
	size_t touched;
	bool copied;
	size_t count;
	/* The spans are in the order of their domains; each one's end here. */
	size_t ends[HISTORY_DOMAINS];
	size_t drawn;
	struct span spans[];
};

static size_t bytes_for(size_t capacity)
{
	return sizeof(struct still) + capacity * sizeof(struct span);
}

struct still *still_new(const struct history *history, struct interval when,
			struct picture *picture)
{
	size_t capacity = history_capacity(history);
	struct still *still = memory_reserve(bytes_for(capacity));

	*still = (struct still){ history, when, picture, capacity };
	return still;
}

void still_free(struct still *still)
{
	if (still)
		memory_release(still, bytes_for(still->capacity));
}

/* The copy must be made in one step, and most of its cost would be page faults. */
static bool touch_pages(struct still *still)
{
	size_t count = MIN(history_count(still->history) - still->touched, TOUCH_SPANS);

	memset(still->spans + still->touched, 0, count * sizeof(struct span));
	still->touched += count;
	return count == TOUCH_SPANS;
}

static void copy_span(void *self, const struct span_ring *ring, const struct span *span)
{
	struct still *still = self;

	still->spans[still->count++] = *span;
}

static void copy(struct still *still)
{
	for (enum history_domain domain = 0; domain < HISTORY_DOMAINS; domain++) {
		history_each(still->history, domain, still->when, copy_span, still);
		still->ends[domain] = still->count;
	}
	picture_note_overwritten(still->picture, still->history, still->when);
	still->copied = true;
}

static bool draw(struct still *still)
{
	size_t until = MIN(still->drawn + STILL_STEP_SPANS, still->count);

	for (enum history_domain domain = 0; domain < HISTORY_DOMAINS; domain++)
		while (still->drawn < MIN(still->ends[domain], until))
			picture_add_span(still->picture, domain, still->history->rings[domain],
					 &still->spans[still->drawn++]);
	if (still->drawn < still->count)
		return false;
	picture_finish(still->picture);
	return true;
}

bool still_step(struct still *still)
{
	if (still->copied)
		return draw(still);
	if (!touch_pages(still))
		copy(still);
	return false;
}
