/* waits.h: who waits for a fence, and who lately did. */
#pragma once

#include "fence/graph.h"

#define WAIT_SLOTS 8
#define RECENT_WAITS 256

struct wait {
	uint64_t fence;
	uint64_t slot;
	uint64_t begin_ns;
	uint64_t end_ns;
	struct actor actor;
	enum wait_kind kind;
	uint16_t repeats; /* further callbacks of the same process */
	bool doubted; /* it spans a gap, so its length is not counted */
	bool claimed; /* by a frame, as its commit's */
};

struct waits {
	struct table *open;
	struct wait recent[RECENT_WAITS];
	uint64_t ended;
};

void waits_init(struct fence_model *model);
void waits_release(struct waits *waits);

void waits_begin(struct fence_model *model, struct fence *fence, enum wait_kind kind,
		 struct actor actor, uint64_t time_ns);
/* Ends the waits that a signal ends with no event. */
void waits_end_callbacks(struct fence_model *model, struct fence *fence, uint64_t time_ns);
/* Drops the waits of @fence uncounted. */
void waits_forget(struct fence_model *model, struct fence *fence);
/* At a gap: keeps only the waits of watched fences, to say who suffers. */
void waits_doubt_all(struct fence_model *model);
/* Adds a wait that began unseen. */
void waits_adopt(struct fence_model *model, struct fence *fence, enum wait_kind kind,
		 struct actor actor, uint64_t begin_ns);

/* NULL if @slot is free. */
struct wait *waits_at(const struct fence_model *model, const struct fence *fence,
		      unsigned int slot);
const char *wait_kind_name(enum wait_kind kind);

/* The wait that ended @age waits ago, if that was at @since_ns or later; else NULL. */
struct wait *waits_recent(struct waits *waits, unsigned int age, uint64_t since_ns);

void waits_on_begin(struct fence_model *model, const struct fact *fact);
void waits_on_end(struct fence_model *model, const struct fact *fact);
