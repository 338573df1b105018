#include "views/history.h"

#include "core/memory.h"

#define LONG_NS NS_PER_MS
/* What made a frame late may have begun a refresh or two before its commit. */
#define LEAD_NS (35 * NS_PER_MS)
/* A stuck fence lasts seconds; only its end is worth every stay. */
#define TROUBLE_LIMIT_NS (250 * NS_PER_MS)
#define TROUBLE_ROLES (ROLE(FRAME) | ROLE(STUCK))

static void add_ring(struct history *history, const struct span_ring *ring)
{
	struct history_ring *held = &history->rings[history->ring_count++];

	held->ring = ring;
	if (ring->kind_flags & SPAN_KIND_FLOODS)
		held->kept = memory_reserve(HISTORY_KEPT * sizeof(*held->kept));
}

static void *create(struct hub *hub, const void *settings)
{
	struct history *history = memory_new(1, sizeof(*history));

	for (size_t i = 0; i < hub->collector_count; i++)
		add_ring(history, hub->collectors[i].ops->spans(hub->collectors[i].self));
	return history;
}

static void destroy(void *self)
{
	struct history *history = self;

	for (size_t i = 0; i < history->ring_count; i++)
		if (history->rings[i].kept)
			memory_release(history->rings[i].kept,
				       HISTORY_KEPT * sizeof(struct kept_span));
	free(history);
}

static void note_troubles(struct history *history, struct history_ring *held)
{
	const struct span_ring *ring = held->ring;

	for (uint64_t i = MAX(held->next, span_ring_first(ring)); i < ring->written; i++) {
		const struct span *span = span_ring_get(ring, i);
		struct interval when = span_interval(span);

		if (!(span->flags & SPAN_TROUBLE))
			continue;
		when.from_ns = MAX(when.from_ns, when.to_ns - MIN(when.to_ns, TROUBLE_LIMIT_NS));
		when.from_ns -= MIN(when.from_ns, LEAD_NS);
		history->troubles[history->trouble_count++ % HISTORY_TROUBLES] = when;
	}
	held->next = ring->written;
}

/* Troubles come roughly in order, so the search ends at the first that is well past. */
static bool is_near_trouble(const struct history *history, struct interval when)
{
	for (uint64_t age = 1; age <= MIN(history->trouble_count, HISTORY_TROUBLES); age++) {
		struct interval trouble =
			history->troubles[(history->trouble_count - age) % HISTORY_TROUBLES];

		if (intervals_touch(trouble, when))
			return true;
		if (trouble.to_ns + NS_PER_S < when.from_ns)
			break;
	}
	return false;
}

static COLD void keep(struct history_ring *held, const struct span *span, uint64_t number)
{
	struct kept_span *slot = &held->kept[held->kept_count++ % HISTORY_KEPT];

	held->forgotten_ns = MAX(held->forgotten_ns, span_interval(&slot->span).to_ns);
	*slot = (struct kept_span){ *span, number };
}

/* It looks only at the older half of the ring: by then the late frames are known. */
static void keep_notable(const struct history *history, struct history_ring *held)
{
	const struct span_ring *ring = held->ring;
	uint64_t until = ring->written - MIN(ring->written, ring->mask / 2);

	if (held->next < span_ring_first(ring)) {
		held->next = span_ring_first(ring);
		held->forgotten_ns = history_whole_from_ns(ring);
	}
	for (uint64_t number = held->next; number < until; number++) {
		const struct span *span = span_ring_get(ring, number);
		struct interval when = span_interval(span);

		if (when.to_ns - when.from_ns >= LONG_NS ||
		    ring->kinds[span->kind].flags & SPAN_KIND_ALWAYS ||
		    (history->trouble_count && is_near_trouble(history, when)))
			keep(held, span, number);
	}
	held->next = MAX(held->next, until);
}

static uint64_t tick(void *self, uint64_t now_ns)
{
	struct history *history = self;

	for (size_t i = 0; i < history->ring_count; i++)
		if (history->rings[i].ring->roles & TROUBLE_ROLES)
			note_troubles(history, &history->rings[i]);
	for (size_t i = 0; i < history->ring_count; i++)
		if (history->rings[i].kept)
			keep_notable(history, &history->rings[i]);
	return NEVER;
}

const struct view_ops history_view = {
	.name = "history",
	.create = create,
	.destroy = destroy,
	.tick = tick,
};

const struct history_ring *history_ring_of(const struct history *history, unsigned int roles)
{
	for (size_t i = 0; i < history->ring_count; i++)
		if (history->rings[i].ring->roles & roles)
			return &history->rings[i];
	return NULL;
}

static void visit_ring(const struct history_ring *held, unsigned int roles, struct interval when,
		       history_visit *visit, void *owner)
{
	const struct span_ring *ring = held->ring;

	for (uint64_t i = held->kept_count - MIN(held->kept_count, HISTORY_KEPT);
	     i < held->kept_count; i++) {
		const struct kept_span *kept = &held->kept[i % HISTORY_KEPT];

		if (kept->number < span_ring_first(ring) &&
		    intervals_touch(span_interval(&kept->span), when) &&
		    span_has_role(ring, &kept->span, roles))
			visit(owner, ring, &kept->span);
	}
	for (uint64_t i = span_ring_first(ring); i < ring->written; i++) {
		const struct span *span = span_ring_get(ring, i);

		if (intervals_touch(span_interval(span), when) && span_has_role(ring, span, roles))
			visit(owner, ring, span);
	}
}

void history_ring_each(const struct history_ring *held, struct interval when, history_visit *visit,
		       void *owner)
{
	visit_ring(held, ROLES_ALL, when, visit, owner);
}

void history_each(const struct history *history, unsigned int roles, struct interval when,
		  history_visit *visit, void *owner)
{
	for (size_t i = 0; i < history->ring_count; i++)
		if (history->rings[i].ring->roles & roles)
			visit_ring(&history->rings[i], roles, when, visit, owner);
}

size_t history_count(const struct history *history)
{
	size_t count = 0;

	for (size_t i = 0; i < history->ring_count; i++) {
		const struct history_ring *held = &history->rings[i];

		count += MIN(held->kept_count, HISTORY_KEPT) + held->ring->written -
			 span_ring_first(held->ring);
	}
	return count;
}

size_t history_capacity(const struct history *history)
{
	size_t capacity = 0;

	for (size_t i = 0; i < history->ring_count; i++)
		capacity += history->rings[i].ring->mask + 1 +
			    (history->rings[i].kept ? HISTORY_KEPT : 0);
	return capacity;
}

uint64_t history_whole_from_ns(const struct span_ring *ring)
{
	uint64_t first = span_ring_first(ring);
	uint64_t latest_ns = 0;

	/* CPUs add their spans in batches, so the oldest one alone would be too hopeful. */
	for (uint64_t i = first; first && i < first + ring->mask / 8; i++)
		latest_ns = MAX(latest_ns, span_interval(span_ring_get(ring, i)).to_ns);
	return latest_ns;
}

bool history_has_all(const struct history *history, const struct history_ring *held,
		     struct interval when)
{
	if (history_whole_from_ns(held->ring) <= when.from_ns)
		return true;
	for (uint64_t i = 0; held->kept && i < MIN(history->trouble_count, HISTORY_TROUBLES); i++)
		if (history->troubles[i].from_ns <= when.from_ns &&
		    when.to_ns <= history->troubles[i].to_ns)
			return held->forgotten_ns < when.from_ns;
	return false;
}
