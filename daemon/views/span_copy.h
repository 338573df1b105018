/*
 * span_copy.h: draws a stretch of the history in short steps, as full rings take too long for
 * one turn of the loop. The rings move on meanwhile, so it works from a copy of the spans.
 */
#pragma once

#include "views/perfetto_export.h"

#define SPAN_COPY_STEP_SPANS 1024

struct span_copy;

/* It borrows @history and @picture. */
struct span_copy *span_copy_new(const struct history *history, struct interval when,
				struct perfetto_export *perfetto_export);
void span_copy_free(struct span_copy *copy);

/* About a millisecond's work. True once the picture is finished. */
bool span_copy_step(struct span_copy *copy);
