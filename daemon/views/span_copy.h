/*
 * span_copy.h: draws a stretch of the history in short steps, as full rings take too long for
 * one turn of the loop. The rings move on meanwhile, so it works from a copy of the spans.
 */
#pragma once

#include "views/perfetto_export.h"

#define STILL_STEP_SPANS 1024

struct still;

/* It borrows @history and @picture. */
struct still *still_new(const struct history *history, struct interval when,
			struct picture *picture);
void still_free(struct still *still);

/* About a millisecond's work. True once the picture is finished. */
bool still_step(struct still *still);
