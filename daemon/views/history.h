/*
 * history.h: the recent spans of every collector. They stay in the collectors' own
 * rings. An exit storm overwrites the hyp ring in under a second, so of such a ring
 * the long spans, and all that lie near a late frame, are copied out before they go.
 */
#pragma once

#include "views/hub.h"

#define HISTORY_RINGS HUB_COLLECTOR_LIMIT
#define HISTORY_KEPT 16384
#define HISTORY_TROUBLES 64

struct kept_span {
	struct span span;
	uint64_t number; /* in its ring */
};

struct history_ring {
	const struct span_ring *ring;
	/* The first span that no tick has seen. */
	uint64_t next;
	/* NULL unless the ring floods. */
	struct kept_span *kept;
	uint64_t kept_count;
	/* Spans that ended by this time may be gone even if they lay near trouble. */
	uint64_t forgotten_ns;
};

struct history {
	struct history_ring rings[HISTORY_RINGS];
	size_t ring_count;
	struct interval troubles[HISTORY_TROUBLES];
	uint64_t trouble_count;
};

typedef void history_visit(void *owner, const struct span_ring *ring, const struct span *span);

/* Its self is the struct history. It comes before the views that read it. */
extern const struct view_ops history_view;

/* The first ring with a kind of one of these roles, or NULL. */
const struct history_ring *history_ring_of(const struct history *history, unsigned int roles);

/* Visits the spans that touch @when, as they were added. */
void history_ring_each(const struct history_ring *held, struct interval when, history_visit *visit,
		       void *owner);

/* The same for the spans of these roles, ring by ring. */
void history_each(const struct history *history, unsigned int roles, struct interval when,
		  history_visit *visit, void *owner);

/* The spans that all rings hold, which never falls; and the most that they can. */
size_t history_count(const struct history *history);
size_t history_capacity(const struct history *history);

/* Every span of @ring that ended after this is still there. */
uint64_t history_whole_from_ns(const struct span_ring *ring);

/* True if no span of @held that touches @when has been dropped. */
bool history_has_all(const struct history *history, const struct history_ring *held,
		     struct interval when);

/* A span may lack one of its ends; it then counts as an instant. */
static inline struct interval span_interval(const struct span *span)
{
	uint64_t to_ns = span->end_ns == UNKNOWN ? span->start_ns : span->end_ns;

	return (struct interval){ MIN(span->start_ns, to_ns), to_ns };
}

static inline bool intervals_touch(struct interval a, struct interval b)
{
	return a.from_ns <= b.to_ns && b.from_ns <= a.to_ns;
}
