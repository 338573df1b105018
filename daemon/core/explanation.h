/* explanation.h: a verdict, its cause and its critical path, in words that outlive any model. */
#pragma once

#include "core/cause.h"

#define PATH_STEPS 14

/* The parameters of the method Why. */
struct why_request {
	uint64_t frame;
	char process[PROCESS_BYTES];
	uint64_t crtc;
	char device[SPAN_NAME_BYTES];
	char fence[48];
	/* A name is known by its first VM_NAME_BYTES - 1. */
	char vm[4096];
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
	char verdict[320];
	char because[400];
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
	uint64_t late_ns;
	char connector[32];
	char application[PROCESS_BYTES];
	const char *activity;
	uint64_t same_cause;
	uint64_t recent;
	bool in_progress;
	/* The driver tells neither when a job on the path ran nor what it needed. */
	bool runs_unseen;
	/* Of a fence. */
	char fence[FENCE_TEXT_BYTES];

	uint64_t start_ns;
	uint64_t end_ns;
	struct cause cause;
	bool inferred;
	bool incomplete;
	/* Points into steps, so call explanation_copy() to move one. */
	struct field_list path;
	struct step steps[PATH_STEPS];
};

extern const struct field_table explanation_fields;

#define LATENESS_HELP                                                                           \
	"fence: the commit waited on one. held: the compositor held the commit back for one. "  \
	"display: the commit was ready in time. compositor, client: that one was busy or kept " \
	"from running. cadence: a short break with no such evidence. application: a stall of "  \
	"one while the screen moved on."
#define FRAME_FIELDS(parent, device_type)                                                          \
	FIELD(parent, device, device_type, "The frame's device, if known."),                       \
		FIELD(parent, crtc, NUMBER, "Its CRTC."),                                          \
		FIELD(parent, vblank_seq, NUMBER,                                                  \
		      "The vblank at which it was shown: its number."),                            \
		FIELD(parent, missed_vblanks, NUMBER, "How many vblanks late that was."),          \
		FIELD(parent, shown_ns, NUMBER, "When that was."),                                 \
		FIELD(parent, late_ns, NUMBER, "The time that was lost."),                         \
		FIELD(parent, connector, device_type, "The screen's connector, if known."),        \
		FIELD(parent, application, device_type, "Of an application's stall: its name."),   \
		FIELD(parent, activity, STRING,                                                    \
		      "What the thread that kept it back did: busy, waiting, throttled, blocked, " \
		      "stopped or asleep."),                                                       \
		FIELD(parent, inferred, BOOL, "Some of this was deduced, not seen."),              \
		FIELD(parent, incomplete, BOOL, "Events of that time were lost or not traced.")

static inline void explanation_copy(struct explanation *to, const struct explanation *from)
{
	*to = *from;
	to->path.items = to->steps;
}
