/* explain.h: the critical path of a frame or a fence. */
#pragma once

#include "core/explanation.h"
#include "fence/display.h"

void explain_frame(const struct fence_model *model, const struct frame *frame,
		   struct explanation *out);
void explain_fence(const struct fence_model *model, const struct fence *fence,
		   struct explanation *out);

/* In path.c. */
struct owner owner_of_actor(const struct fence_model *model, struct actor actor);
struct owner owner_of_fence(const struct fence_model *model, const struct fence *fence);
/* Who answers for @fence. */
struct actor fence_owner(const struct fence_model *model, const struct fence *fence);
void fence_format(char out[FENCE_TEXT_BYTES], uint64_t id);

/* NULL if the path is full. Steps are added from the last in time to the first. */
struct step *path_add(struct explanation *out, struct owner owner, const char *state,
		      struct interval when);
/* Adds what @edge's fence went through, and what that waited for, back to out->start_ns. */
void path_trace(const struct fence_model *model, struct edge edge, struct explanation *out);
void path_accuse(struct explanation *out, enum cause_kind kind, struct owner owner);
/* Marks and returns the step of work that took most of out's time; NULL if none. */
const struct step *path_blame(struct explanation *out);
/* Puts the steps in time order. */
void path_close(struct explanation *out);
