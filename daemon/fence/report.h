/* report.h: the model's figures as the snapshot shows them; fields.c describes each. */
#pragma once

#include "core/status.h"
#include "fence/state.h"

/* Of timelines and of processes, unless detail is asked for. */
#define BUSIEST_ROWS 8
#define REPORTED_LATE_FRAMES 32
#define REPORTED_STUCK 16

struct totals_report {
	struct totals counts;
	uint64_t stuck;
	uint64_t stuck_flips;
	double late_share;
	double coverage;
	double shed_share;
	bool complete;
};

struct ring_report {
	const char *ring;
	const char *device;
	struct ring_total {
		struct ring_counts counts;
		struct quantiles queue_to_run;
		struct quantiles run_to_done;
		struct quantiles executing;
		const struct histogram *queue_to_run_histogram;
		const struct histogram *run_to_done_histogram;
	} total;
	struct ring_counts windows[WINDOW_COUNT];
};

struct crtc_window {
	struct crtc_counts counts;
	double frames_per_second;
};

struct frame_times {
	struct quantiles interval;
	uint64_t longest_gap_ns;
	double low_frames_per_second;
};

struct application_window {
	struct application_counts counts;
	double frames_per_second;
};

struct application_thread_report {
	uint64_t tid;
	const char *name;
	uint64_t frames;
	uint64_t ns[ACTIVITY_COUNT];
};

struct application_report {
	const char *process;
	uint64_t pid;
	struct application_total {
		struct application_window window;
		struct frame_times times;
	} total;
	struct application_window windows[WINDOW_COUNT];
	struct field_list threads;
	struct application_thread_report thread_rows[APPLICATION_THREADS];
};

struct crtc_report {
	struct crtc_total {
		struct crtc_window window;
		struct frame_times times;
	} total;
	struct crtc_window windows[WINDOW_COUNT];
	const char *connector;
	uint64_t width;
	uint64_t height;
	uint64_t crtc;
	const char *device;
	uint64_t period_ns;
	bool variable_refresh;
	struct quantiles commit_to_screen;
	const struct histogram *commit_to_screen_histogram;
};

struct timeline_report {
	const char *timeline;
	const char *driver;
	uint64_t signaled;
	uint64_t mean_pending_ns;
	uint64_t max_pending_ns;
};

struct process_report {
	const char *process;
	uint64_t pid;
	struct process sums;
};

struct waiter_report {
	struct owner owner;
	const char *how;
	uint64_t waited_ns;
};

struct stuck_report {
	const char *kind;
	struct owner owner;
	uint64_t crtc;
	uint64_t pending_ns;
	struct owner root;
	bool cycle;
	bool in_doubt;
	struct field_list waiters;
	struct waiter_report waiter_rows[WAIT_SLOTS];
};

/* A late frame without its path. */
struct late_report {
	const struct explanation *whole;
	const char *device;
	const char *kind;
	uint64_t crtc;
	uint64_t vblank_seq;
	uint64_t missed_vblanks;
	uint64_t shown_ns;
	uint64_t late_ns;
	const char *connector;
	const char *application;
	const char *activity;
	const struct cause *cause;
	bool inferred;
	bool incomplete;
};

struct fence_report {
	struct status status;
	struct totals_report windows[WINDOW_COUNT];
	uint64_t stuck_after_ns;
	uint64_t hung;
	const char *hung_cause;
	uint64_t long_jobs;
	uint64_t in_doubt;
	uint64_t watched;
	uint64_t unjudged;
	uint64_t dropped_edges;
	uint64_t evicted_fences;
	struct field_list rings;
	struct field_list crtcs;
	struct field_list timelines;
	struct field_list processes;
	struct field_list late_frames;
	struct field_list worst_frames;
	struct field_list applications;
	struct field_list stalls;
	uint64_t freeze_ns;
	struct field_list stuck;

	struct ring_report ring_rows[NAMED_ROW_LIMIT];
	struct crtc_report crtc_rows[CRTC_LIMIT];
	struct timeline_report timeline_rows[NAMED_ROW_LIMIT];
	struct process_report process_rows[WEIGHED_ROW_LIMIT];
	struct late_report late_rows[LATE_FRAME_LIMIT];
	struct late_report stall_rows[STALL_LIMIT];
	struct application_report application_rows[APPLICATION_LIMIT];
	struct late_report worst_rows[WORST_FRAME_LIMIT];
	struct stuck_report stuck_rows[REPORTED_STUCK];
};

extern const struct field_table fence_report_fields;

/* Fills all but the status. It borrows from @model until that next changes. */
void fence_report_fill(struct fence_report *report, const struct fence_model *model,
		       uint64_t now_ns, bool detail);

/* In report_frames.c. @moving has the intervals without the pauses. */
struct frame_times frame_times_of(const struct fence_model *model,
				  const struct histogram *intervals,
				  const struct histogram *moving);
void fence_report_applications(struct fence_report *report, const struct fence_model *model,
			       uint64_t now_ns, size_t most);

/* In report_trouble.c: the lists of late frames and of what is stuck. */
void fence_report_trouble(struct fence_report *report, const struct fence_model *model,
			  bool detail);
