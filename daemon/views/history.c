#include "views/history.h"

#include <string.h>

#include "core/memory.h"

#define LONG_NS NS_PER_MS
/* What made a frame late may have begun a refresh or two before its commit. */
#define LEAD_NS (35 * NS_PER_MS)
/* A stuck fence lasts seconds; only its end is worth every stay. */
#define TROUBLE_LIMIT_NS (250 * NS_PER_MS)

void history_init(struct history *history, const struct hub *hub, const struct span_ring *waits)
{
	*history = (struct history){
		.rings = { hub_spans(hub, "hyp"), hub_spans(hub, "fence"), hub_spans(hub, "etm"),
			   waits },
		.kept = memory_reserve(HISTORY_KEPT * sizeof(*history->kept)),
	};
}

void history_free(struct history *history)
{
	memory_release(history->kept, HISTORY_KEPT * sizeof(*history->kept));
}

int span_kind_index(const struct span_ring *ring, const char *name)
{
	for (size_t i = 0; i < ring->kind_count; i++)
		if (!strcmp(ring->kinds[i].name, name))
			return (int)i;
	return -1;
}

static void note_troubles(struct history *history)
{
	const struct span_ring *ring = history->rings[HISTORY_FENCE];

	for (uint64_t i = MAX(history->next_fence, span_ring_first(ring)); i < ring->written; i++) {
		const struct span *span = span_ring_get(ring, i);
		struct interval when = span_interval(span);

		if (!(span->flags & SPAN_TROUBLE))
			continue;
		when.from_ns = MAX(when.from_ns, when.to_ns - MIN(when.to_ns, TROUBLE_LIMIT_NS));
		when.from_ns -= MIN(when.from_ns, LEAD_NS);
		history->troubles[history->trouble_count++ % HISTORY_TROUBLES] = when;
	}
	history->next_fence = ring->written;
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

static void keep(struct history *history, const struct span *span, uint64_t number)
{
	struct kept_span *slot = &history->kept[history->kept_count++ % HISTORY_KEPT];

	history->forgotten_ns = MAX(history->forgotten_ns, span_interval(&slot->span).to_ns);
	*slot = (struct kept_span){ *span, number };
}

/* It looks only at the older half of the ring: by then the late frames are known. */
static void keep_notable(struct history *history)
{
	const struct span_ring *ring = history->rings[HISTORY_HYP];
	uint64_t until = ring->written - MIN(ring->written, ring->mask / 2);

	if (history->next_hyp < span_ring_first(ring)) {
		history->next_hyp = span_ring_first(ring);
		history->forgotten_ns = history_whole_from_ns(history, HISTORY_HYP);
	}
	for (; history->next_hyp < until; history->next_hyp++) {
		const struct span *span = span_ring_get(ring, history->next_hyp);
		struct interval when = span_interval(span);

		if (when.to_ns - when.from_ns >= LONG_NS ||
		    ring->kinds[span->kind].flags & SPAN_KIND_ALWAYS ||
		    is_near_trouble(history, when))
			keep(history, span, history->next_hyp);
	}
}

void history_update(struct history *history)
{
	note_troubles(history);
	keep_notable(history);
}

void history_each(const struct history *history, enum history_domain domain, struct interval when,
		  history_visit *visit, void *owner)
{
	const struct span_ring *ring = history->rings[domain];
	uint64_t kept_count = domain == HISTORY_HYP ? history->kept_count : 0;

	for (uint64_t i = kept_count - MIN(kept_count, HISTORY_KEPT); i < kept_count; i++) {
		const struct kept_span *kept = &history->kept[i % HISTORY_KEPT];

		if (kept->number < span_ring_first(ring) &&
		    intervals_touch(span_interval(&kept->span), when))
			visit(owner, ring, &kept->span);
	}
	for (uint64_t i = span_ring_first(ring); i < ring->written; i++)
		if (intervals_touch(span_interval(span_ring_get(ring, i)), when))
			visit(owner, ring, span_ring_get(ring, i));
}

size_t history_count(const struct history *history)
{
	size_t count = MIN(history->kept_count, HISTORY_KEPT);

	for (enum history_domain domain = 0; domain < HISTORY_DOMAINS; domain++)
		count += history->rings[domain]->written - span_ring_first(history->rings[domain]);
	return count;
}

size_t history_capacity(const struct history *history)
{
	size_t capacity = HISTORY_KEPT;

	for (enum history_domain domain = 0; domain < HISTORY_DOMAINS; domain++)
		capacity += history->rings[domain]->mask + 1;
	return capacity;
}

uint64_t history_whole_from_ns(const struct history *history, enum history_domain domain)
{
	const struct span_ring *ring = history->rings[domain];
	uint64_t first = span_ring_first(ring);
	uint64_t latest_ns = 0;

	/* CPUs add their spans in batches, so the oldest one alone would be too hopeful. */
	for (uint64_t i = first; first && i < first + ring->mask / 8; i++)
		latest_ns = MAX(latest_ns, span_interval(span_ring_get(ring, i)).to_ns);
	return latest_ns;
}

bool history_has_all_hyp(const struct history *history, struct interval when)
{
	if (history_whole_from_ns(history, HISTORY_HYP) <= when.from_ns)
		return true;
	for (uint64_t i = 0; i < MIN(history->trouble_count, HISTORY_TROUBLES); i++)
		if (history->troubles[i].from_ns <= when.from_ns &&
		    when.to_ns <= history->troubles[i].to_ns)
			return history->forgotten_ns < when.from_ns;
	return false;
}
