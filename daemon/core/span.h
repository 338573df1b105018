/*
 * span.h: what happened, as fixed-size records in a ring for each domain.
 * Streams, the flight recorder and export read nothing else of a domain.
 */
#pragma once

#include <limits.h>

#include "common/util.h"

#define SPAN_NO_CPU UINT16_MAX
#define SPAN_VALUES 3
#define SPAN_NAME_BYTES 60

/* What a kind of span means. Views go by this, and never by a kind's name. */
enum span_role {
	ROLE_OTHER,
	ROLE_GAP, /* nothing is known of this time */
	ROLE_SUMMARY, /* sums up other spans, so it is no slice on a time axis */
	ROLE_STAY, /* in the hypervisor; label is its reason */
	ROLE_HYP_EVENT, /* an instant inside a stay; label is the event */
	ROLE_GUEST,
	ROLE_EXIT, /* of a vCPU, to its next entry */
	ROLE_VCPU_WAIT,
	ROLE_ACTIVITY, /* of a thread: ask core/activity.h for the whole of it */
	ROLE_FRAME,
	ROLE_JOB,
	ROLE_FENCE,
	ROLE_FENCE_WAIT,
	ROLE_STUCK,
};

/* A set of roles is a union of these. */
#define ROLE(name) (1U << ROLE_##name)
#define ROLES_ALL UINT_MAX
#define ROLES_DETAILED (ROLE(STAY) | ROLE(HYP_EVENT))
/* Their ids and causes make the graph of what waited for what. */
#define ROLES_LINKED (ROLE(FRAME) | ROLE(JOB) | ROLE(FENCE) | ROLE(FENCE_WAIT) | ROLE(ACTIVITY))

/* Where in span.values a role promises a figure. */
enum { EXIT_HANDLING_NS = 1, JOB_EXECUTING_NS = 2 };

/* Where a kind is drawn on a time axis. */
struct span_track {
	const char *group;
	const char *name;
	/* There is one track of this name for each of these. */
	enum { TRACK_SINGLE, TRACK_PER_CPU, TRACK_PER_TRACK, TRACK_PER_THREAD } per;
	/* NULL for the span's label, or else its process. */
	const char *slice;
};

enum span_kind_flag {
	/* Sums up its time, or tells of a gap in it: no stream filter hides it. */
	SPAN_KIND_ALWAYS = 1 << 0,
	/* It can fill its ring within a second, so the recorder copies out what matters. */
	SPAN_KIND_FLOODS = 1 << 1,
};

struct span_kind {
	const char *name;
	const char *help;
	enum span_role role;
	struct span_track track;
	/* The JSON keys of span.values; NULL where one is unused. */
	const char *values[SPAN_VALUES];
	unsigned int flags;
};

enum span_flag {
	SPAN_INFERRED = 1 << 0, /* deduced, not seen */
	SPAN_TROUBLE = 1 << 1, /* late, stuck or failed */
};

/* An id, pid or name of 0 means none. Names are handles from span_ring_name(). */
struct span {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t id;
	union {
		uint64_t cause; /* the id of the span that this one waited for */
		uint64_t detail; /* of the hypervisor's: the enum hyp_detail that its values are */
	};
	uint64_t values[SPAN_VALUES];
	uint32_t pid; /* the thread, if it is known; else its process */
	uint32_t process;
	uint32_t device;
	union {
		uint32_t track; /* a ring, timeline or CRTC; none for a CPU's own track */
		uint32_t caller; /* of a stay: the function that made its hypercall */
	};
	uint32_t label; /* the reason or result */
	union {
		uint32_t cause_label; /* the cause, in a word or two */
		uint32_t name; /* of the hypervisor's: the hypercall or SMC */
	};
	uint16_t cpu;
	uint8_t kind; /* an index into the ring's kinds */
	uint8_t flags;
};

static inline uint64_t span_duration_ns(const struct span *span)
{
	if (span->start_ns == UNKNOWN || span->end_ns == UNKNOWN || span->end_ns < span->start_ns)
		return UNKNOWN;
	return span->end_ns - span->start_ns;
}

/* Spans are numbered from 0 as they are added, which is as they end. */
struct span_ring {
	struct span *spans;
	uint64_t mask;
	uint64_t written;
	const struct span_kind *kinds;
	size_t kind_count;
	/* Of all its kinds together. */
	unsigned int roles;
	unsigned int kind_flags;
	struct table *by_text;
	struct table *by_handle;
	uint32_t last_handle;
};

/* @capacity is a power of two, 4096 or more: replay hands spans on in batches. */
struct span_ring *span_ring_new(size_t capacity, const struct span_kind *kinds, size_t kind_count);
void span_ring_free(struct span_ring *ring);

/* The next record, over the oldest. Assign the whole struct. */
static inline struct span *span_ring_add(struct span_ring *ring)
{
	return &ring->spans[ring->written++ & ring->mask];
}

/* The number of the oldest span that is still there. */
static inline uint64_t span_ring_first(const struct span_ring *ring)
{
	return ring->written > ring->mask ? ring->written - ring->mask - 1 : 0;
}

static inline const struct span *span_ring_get(const struct span_ring *ring, uint64_t number)
{
	return &ring->spans[number & ring->mask];
}

static inline enum span_role span_role(const struct span_ring *ring, const struct span *span)
{
	return ring->kinds[span->kind].role;
}

static inline bool span_has_role(const struct span_ring *ring, const struct span *span,
				 unsigned int roles)
{
	return roles >> span_role(ring, span) & 1;
}

/*
 * The handle of @name, cut to SPAN_NAME_BYTES - 1; 0 for NULL or "". It costs a
 * hash lookup, so keep the handle of a name that comes with every event. The
 * 4096 names used last are kept, and a handle is never given to another name.
 */
uint32_t span_ring_name(struct span_ring *ring, const char *name);

/* NULL for 0 and for a name that has been evicted. Borrowed until the next name. */
const char *span_ring_text(const struct span_ring *ring, uint32_t handle);
