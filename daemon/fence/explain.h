/* explain.h: the critical path of a frame or a fence, in words that outlive the graph. */
#pragma once

#include "core/field.h"
#include "fence/display.h"

#define PATH_STEPS 14
#define FENCE_TEXT_BYTES 24
#define PROCESS_BYTES 32

/* A fence, job or thread as a user knows it. */
struct owner {
	char fence[FENCE_TEXT_BYTES];
	char timeline[SPAN_NAME_BYTES];
	char device[SPAN_NAME_BYTES];
	char process[PROCESS_BYTES];
	uint64_t pid;
	uint64_t tid;
	uint64_t cpu;
};

struct step {
	struct owner owner;
	const char *state;
	char reason[SPAN_NAME_BYTES]; /* why the step after it needed it */
	char note[48];
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t jobs;
	uint64_t submitted_ns;
	bool inferred;
	bool cause;
	bool holds_ring; /* nothing depends on it; it was in the way */
};

struct explanation {
	char verdict[192];
	char because[320];
	const char *kind;
	/* Of a frame. */
	char device[SPAN_NAME_BYTES];
	uint64_t crtc;
	uint64_t vblank_seq;
	uint64_t missed_vblanks;
	uint64_t period_ns;
	uint64_t commit_ns;
	uint64_t due_ns;
	uint64_t shown_ns;
	/* Of a fence. */
	char fence[FENCE_TEXT_BYTES];

	uint64_t start_ns;
	uint64_t end_ns;
	struct owner cause;
	bool inferred;
	bool incomplete;
	/* Points into steps, so call explanation_copy() to move one. */
	struct field_list path;
	struct step steps[PATH_STEPS];
};

void explain_frame(const struct fence_model *model, const struct frame *frame,
		   struct explanation *out);
void explain_fence(const struct fence_model *model, const struct fence *fence,
		   struct explanation *out);
void explanation_copy(struct explanation *to, const struct explanation *from);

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
/* Marks and returns the step of work that took most of out's time; NULL if none. */
const struct step *path_blame(struct explanation *out);
/* Puts the steps in time order. */
void path_close(struct explanation *out);
