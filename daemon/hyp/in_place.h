/* in_place.h: reads upstream's rings where they lie, through bpf/hyp.bpf.c. */
#pragma once

#include "hyp/parse.h"

struct hyp_in_place;

/* @settled runs from the loop when the loading has ended, well or not. */
struct hyp_in_place *hyp_in_place_new(const struct environment *environment,
				      void (*settled)(void *owner), void *owner);
void hyp_in_place_free(struct hyp_in_place *in_place);

/* True while it is under way. It is tried once until the next unload. */
bool hyp_in_place_load(struct hyp_in_place *in_place);
void hyp_in_place_unload(struct hyp_in_place *in_place);

/*
 * Begins on rings that have just been loaded, of which @pipe is any pipe; it is borrowed
 * until hyp_in_place_end(). False if the text must be read instead.
 */
bool hyp_in_place_begin(struct hyp_in_place *in_place, int pipe);
void hyp_in_place_end(struct hyp_in_place *in_place);

/*
 * Gives @parser one copy of each ring that has news, and sets when to come again, unless
 * a wake-up will do. False if the rings must be loaded anew, as their order is not known.
 */
bool hyp_in_place_read(struct hyp_in_place *in_place, struct hyp_parser *parser,
		       uint64_t *delay_ns);

/* The last failure was another program's doing, and says nothing against this kernel. */
void hyp_in_place_excuse(struct hyp_in_place *in_place);

/* False if it was not tried. */
bool hyp_in_place_status(const struct hyp_in_place *in_place, struct source_status *status);
