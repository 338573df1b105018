/* explain.h: the critical path of a frame or a fence. */
#pragma once

#include "common/words.h"
#include "core/explanation.h"
#include "fence/freezes.h"

#define WHO_BYTES 96
#define SCREEN_BYTES 96
#define SAY(array, ...) snprintf(array, sizeof(array), __VA_ARGS__)

void explain_frame(const struct fence_model *model, const struct frame *frame,
		   struct explanation *out);
void explain_fence(const struct fence_model *model, const struct fence *fence,
		   struct explanation *out);
void explain_if_worst_job(struct fence_model *model, const struct fence *job);
void explain_stuck_flip(const struct fence_model *model, const struct crtc *crtc,
			struct explanation *out);

void explanation_begin(struct explanation *out);
/* Fills in which screen it is, and gives the name that a user knows it by. */
void explain_screen(const struct fence_model *model, const struct crtc_key *key,
		    char name[SCREEN_BYTES], struct explanation *out);
/* "game[812]", in @out; or @fallback. */
const char *who(char out[WHO_BYTES], const struct owner *owner, const char *fallback);
struct word length_word(uint64_t length_ns);

/* For a stall that has a fence. */
void blame_held_window(const struct fence_model *model, const struct stall *stall,
		       struct explanation *out);

/* In explain_stall.c. Gives the cause, its sentence and its steps. */
void blame_stall(const struct fence_model *model, const struct stall *stall,
		 struct actor compositor, struct explanation *out);
/* Ends the verdict's sentence, with who took the CPU if blame_stall() found that. */
void end_verdict(const struct stall *stall, struct explanation *out);
/* @application is NULL for the screen itself. @usual is from its last frame to when the next was
 * due. */
void explain_stall(const struct fence_model *model, const struct frame *frame,
		   const struct application *application, const struct stall *stall,
		   struct interval usual, struct explanation *out);
void explain_freeze(const struct fence_model *model, const struct freeze *freeze,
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
