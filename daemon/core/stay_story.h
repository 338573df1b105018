/* stay_story.h: gathers what surrounds one stay. */
#pragma once

#include "core/stays.h"

/* Of the span @number of @ring, which must still be there. @activity may be NULL. */
void stay_story_tell(struct stay_story *story, const struct span_ring *ring, uint64_t number,
		     const struct activity_source *activity);
