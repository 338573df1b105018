/*
 * history.h: the recent spans of every domain. They stay in the domains' own
 * rings. An exit storm overwrites the hyp ring in under a second, so its long
 * spans, and all that lie near a late frame, are copied out before they go.
 */
#pragma once

#include "views/hub.h"

#define HISTORY_KEPT 16384
#define HISTORY_TROUBLES 64

enum history_domain { HISTORY_HYP, HISTORY_FENCE, HISTORY_ETM, HISTORY_WAITS, HISTORY_DOMAINS };

struct kept_span {
	struct span span;
	uint64_t number; /* in the hyp ring */
};

struct history {
	const struct span_ring *rings[HISTORY_DOMAINS];
	struct kept_span *kept;
	uint64_t kept_count;
	/* Hyp spans that ended by this time may be gone even if they lay near trouble. */
	uint64_t forgotten_ns;
	struct interval troubles[HISTORY_TROUBLES];
	uint64_t trouble_count;
	uint64_t next_hyp;
	uint64_t next_fence;
};

typedef void history_visit(void *owner, const struct span_ring *ring, const struct span *span);

void history_init(struct history *history, const struct hub *hub, const struct span_ring *waits);
void history_free(struct history *history);

/* Call it at each tick. */
void history_update(struct history *history);

/* Visits the spans of @domain that touch @when, as they were added. */
void history_each(const struct history *history, enum history_domain domain, struct interval when,
		  history_visit *visit, void *owner);

/* The spans that all domains hold, which never falls; and the most that they can. */
size_t history_count(const struct history *history);
size_t history_capacity(const struct history *history);

/* Every span of @domain that ended after this is still there. */
uint64_t history_whole_from_ns(const struct history *history, enum history_domain domain);

/* True if no hyp span of @when has been dropped. */
bool history_has_all_hyp(const struct history *history, struct interval when);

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

/* The index of the kind of this name, or -1. */
int span_kind_index(const struct span_ring *ring, const char *name);
