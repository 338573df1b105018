/* freezes.h: the long gaps in which someone was at work on a frame, or kept from it. */
#pragma once

#include "fence/applications.h"

#define FREEZE_NS (250 * NS_PER_MS)
/* As many as fit in 10 s. */
#define RECENT_FREEZES 40

/* One that has not ended: of a screen, or else of an application. */
struct freeze {
	struct stall stall;
	uint64_t since_ns;
	const struct crtc *crtc;
	const struct application *application;
};

/* The time up to @until_ns in which the compositor was awake and drew nothing, if it is long. */
struct stall freezes_find(const struct fence_model *model, const struct crtc *crtc,
			  uint64_t until_ns);

/* Its stall is none if nothing is frozen now. */
struct freeze freezes_find_current(const struct fence_model *model);

/* Takes any gap that someone is seen to be to blame for. */
void freezes_note(struct fence_model *model, uint64_t length_ns, uint64_t end_ns);

/* The longest that ended in the last 10 s or still goes on; 0 for none. */
uint64_t freezes_longest_ns(const struct fence_model *model, uint64_t now_ns);
