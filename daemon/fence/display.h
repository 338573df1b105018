/* display.h: each CRTC's vblank clock, its commits and the frames that it shows. */
#pragma once

#include "core/histogram.h"
#include "core/rolling.h"
#include "fence/cadence.h"
#include "fence/graph.h"
#include "fence/stall.h"
#include "fence/stuck.h"

#define CRTC_LIMIT 32
#define COMMITS_IN_FLIGHT 4
#define IN_FENCE_LIMIT 8
#define VBLANK_REQUESTS 16

struct application;

struct crtc_counts {
	uint64_t vblanks;
	uint64_t commits;
	uint64_t frames;
	uint64_t judged;
	uint64_t late_frames;
	uint64_t missed_vblanks;
};

struct commit {
	uint64_t number; /* 0 if the source gives none */
	uint64_t begin_ns;
	struct actor actor;
	unsigned int flags; /* enum fact_flag */
	bool inferred;
	bool stuck;
	bool doubted; /* a gap may have hidden its flip */
	bool delivered; /* by the kernel's event, which comes just before the hook */
	unsigned int fence_count;
	struct edge fences[IN_FENCE_LIMIT];
};

struct vblank_request {
	uint64_t file;
	uint32_t seq;
};

struct crtc_key {
	char device[SPAN_NAME_BYTES];
	uint32_t index;
};

struct crtc {
	struct crtc_key key;
	struct rolling counts;
	struct crtc_counts rows[ROLLING_ROWS];
	struct histogram commit_to_screen;

	/* The last vblank: its number, its time on the trace's clock and the driver's. */
	uint32_t vblank_seq;
	uint64_t vblank_ns;
	uint64_t stamp_ns;
	int64_t clock_offset_ns;
	struct history periods;
	uint64_t mode_period_ns;
	bool no_fixed_period;

	/* The last frame; shown_ns is 0 if there is none to measure from. */
	uint32_t shown_seq;
	uint64_t shown_ns;
	/* The same of the last that moved more than the cursor. */
	uint32_t drawn_seq;
	uint64_t drawn_ns;
	struct cadence cadence;
	struct actor compositor; /* whose cadence that is */
	uint64_t compositor_frames;
	/* When its last rest ended, and when that began. */
	struct interval rest;
	/* Where a device has no vblanks: flips in a row that came a whole number of periods apart.
	 */
	uint64_t on_grid;
	struct histogram intervals;
	/* The same without the pauses. */
	struct histogram frame_times;
	uint64_t first_frame_ns;
	uint64_t last_frame_ns;

	struct commit commits[COMMITS_IN_FLIGHT]; /* oldest first */
	unsigned int commit_count;
	struct vblank_request requests[VBLANK_REQUESTS];
	unsigned int request_count;
	struct screen {
		char connector[32];
		uint32_t width, height;
		uint64_t period_ns;
	} screen;
	/* The flip hook has fired for it; or has been seen not to. */
	bool hooked;
	bool hook_silent;
	bool delivered_before;
	bool delivered_to_file; /* its last flip */
};

enum lateness {
	LATE_UNKNOWN,
	LATE_NOT,
	LATE_FENCE, /* the commit waited on a fence */
	LATE_HELD, /* the compositor held the commit back for one */
	LATE_DISPLAY, /* the commit was ready, and the flip came late */
	LATE_COMPOSITOR, /* it was busy, or kept from running */
	LATE_CLIENT, /* the same of the application that it waited for */
	LATE_CADENCE, /* the commit came late, and nothing shows that it was meant not to */
};

struct frame {
	struct crtc_key crtc;
	uint32_t seq;
	uint32_t missed;
	enum lateness lateness;
	bool inferred;
	uint64_t period_ns; /* 0 if there is none */
	uint64_t shown_ns;
	uint64_t commit_ns; /* 0 if it was not seen */
	bool commit_inferred;
	struct actor committer;
	/* The fence that it needed last, and who waited for it from when. */
	struct edge fence;
	struct actor waiter;
	uint64_t wait_ns;
	enum wait_kind wait_kind;
	/* That the commit was held for that fence is a guess. */
	bool fence_guessed;
	bool no_in_fence;
	/* It waited for a client, and which one is not known. */
	bool compositor_slept;
	bool cursor_only;
	/* The screen was idle before it. */
	bool after_pause;
	/* Who kept it back, if a thread did. Where there is no period, that is all that is known.
	 */
	struct stall stall;
};

static inline bool frame_is_seen_late(const struct frame *frame)
{
	return frame->missed && frame->lateness != LATE_CADENCE && !frame->fence_guessed;
}

/* In vblank.c. */
struct crtc *crtc_get(struct fence_model *model, const char *device, uint64_t index);
/* 0 if it is unknown or not fixed. */
uint64_t crtc_period_ns(const struct crtc *crtc);
bool crtc_is_variable(const struct crtc *crtc);
/* When vblank @seq was, given that it was heard of at @heard_ns. */
uint64_t crtc_vblank_ns(const struct crtc *crtc, uint32_t seq, uint64_t heard_ns);
/* True if the delivery @fact answers a request, and so ends no flip. */
bool crtc_answer_request(struct crtc *crtc, const struct fact *fact);
/* Deliveries name no device: the CRTC of that index that was active last. May be NULL. */
struct crtc *crtc_of_delivery(struct fence_model *model, const struct fact *fact);
void vblank_on_screen(struct fence_model *model, const struct fact *fact);
void vblank_on_device(struct fence_model *model, const struct fact *fact);
void vblank_on_vblank(struct fence_model *model, const struct fact *fact);
void vblank_on_request(struct fence_model *model, const struct fact *fact);

/* In commits.c. */
void commit_add_fence(struct commit *commit, struct edge edge);
/* Gives @edge to the commits that @tid tried at @time_ns. */
void commits_add_used_fence(struct fence_model *model, uint32_t tid, uint64_t time_ns,
			    struct edge edge);
/* Takes out the commit that a flip ends, and those before it. False if there is none. */
bool commits_take(struct fence_model *model, struct crtc *crtc, const struct fact *flip,
		  struct commit *commit);
/* Forgets the commits that began before @time_ns. */
void commits_drop_before(struct fence_model *model, uint64_t time_ns);
/* Flips after @whole_ns are missing. */
void commits_doubt_all(struct fence_model *model, uint64_t whole_ns);
/* Forgets what has been in doubt since before @time_ns, unless it had been stuck. */
void commits_give_up(struct fence_model *model, uint64_t time_ns);
struct stuck_counts commits_count_stuck(const struct fence_model *model);
/* Declares commits stuck. Returns when to judge again, or NEVER. */
uint64_t commits_judge(struct fence_model *model, uint64_t time_ns);
void commits_on_tried(struct fence_model *model, const struct fact *fact);
void commits_on_commit(struct fence_model *model, const struct fact *fact);
void commits_on_failed(struct fence_model *model, const struct fact *fact);
void commits_on_done(struct fence_model *model, const struct fact *fact);
void commits_on_in_fence(struct fence_model *model, const struct fact *fact);

/* In lateness.c. Fills in the rest of @frame; @commit is NULL if none was seen. */
void lateness_judge(struct fence_model *model, struct crtc *crtc, const struct commit *commit,
		    struct frame *frame);

/* In frames.c. */
uint32_t crtc_track(struct fence_model *model, const struct crtc_key *key);
/* Of an application, or with none of a screen that has no period. @usual_ns may be 0. */
void frames_keep_stall(struct fence_model *model, const struct frame *frame,
		       const struct application *application, const struct stall *stall,
		       uint64_t usual_ns);
void frames_on_delivered(struct fence_model *model, const struct fact *fact);
void frames_on_flip(struct fence_model *model, const struct fact *fact);
/* Marks the late frames of that time as resting on a trace with holes. */
void frames_doubt(struct fence_model *model, struct interval doubted);
