/* display.h: each CRTC's vblank clock, its commits and the frames that it shows. */
#pragma once

#include "core/histogram.h"
#include "core/rolling.h"
#include "fence/graph.h"

#define CRTC_LIMIT 32
#define COMMITS_IN_FLIGHT 4
#define IN_FENCE_LIMIT 8
#define HISTORY 8
#define VBLANK_REQUESTS 16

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
	unsigned int fence_count;
	struct edge fences[IN_FENCE_LIMIT];
};

/* The last few of something, in no order. */
struct history {
	uint64_t values[HISTORY];
	uint64_t added;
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
	struct history intervals; /* in vblanks */
	uint32_t compositor; /* the process whose cadence that is */
	uint64_t first_frame_ns;
	uint64_t last_frame_ns;

	struct commit commits[COMMITS_IN_FLIGHT]; /* oldest first */
	unsigned int commit_count;
	struct vblank_request requests[VBLANK_REQUESTS];
	unsigned int request_count;
};

enum lateness {
	LATE_UNKNOWN,
	LATE_NOT,
	LATE_FENCE, /* the commit waited on a fence */
	LATE_HELD, /* the compositor held the commit back for one */
	LATE_DISPLAY, /* the commit was ready, and the flip came late */
	LATE_CADENCE, /* the commit came late, and no fence tells why */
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
};

static inline void history_add(struct history *history, uint64_t value)
{
	history->values[history->added++ % HISTORY] = value;
}

static inline unsigned int history_count(const struct history *history)
{
	return MIN(history->added, HISTORY);
}

/* 0 if it is empty. */
uint64_t history_median(const struct history *history);

/* In vblank.c. */
struct crtc *crtc_get(struct fence_model *model, const char *device, uint64_t index);
/* 0 if it is unknown or not fixed. */
uint64_t crtc_period_ns(const struct crtc *crtc);
bool crtc_is_variable(const struct crtc *crtc);
/* When vblank @seq was, given that it was heard of at @heard_ns. */
uint64_t crtc_vblank_ns(const struct crtc *crtc, uint32_t seq, uint64_t heard_ns);
/* True if the delivery @fact answers a request, and so ends no flip. */
bool crtc_answer_request(struct crtc *crtc, const struct fact *fact);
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
/* Declares commits stuck. Returns when to judge again, or NEVER. */
uint64_t commits_judge(struct fence_model *model, uint64_t time_ns);
void commits_on_tried(struct fence_model *model, const struct fact *fact);
void commits_on_commit(struct fence_model *model, const struct fact *fact);
void commits_on_failed(struct fence_model *model, const struct fact *fact);
void commits_on_in_fence(struct fence_model *model, const struct fact *fact);

/* In lateness.c. Fills in the rest of @frame; @commit is NULL if none was seen. */
void lateness_judge(struct fence_model *model, struct crtc *crtc, const struct commit *commit,
		    struct frame *frame);

/* In frames.c. */
uint32_t crtc_track(struct fence_model *model, const struct crtc_key *key);
void frames_on_delivered(struct fence_model *model, const struct fact *fact);
void frames_on_flip(struct fence_model *model, const struct fact *fact);
/* Marks the late frames of that time as resting on a trace with holes. */
void frames_doubt(struct fence_model *model, struct interval doubted);
