/* state.h: the inside of the model, shared by the files that make it up. */
#pragma once

#include "fence/explain.h"
#include "fence/freezes.h"
#include "fence/jobs.h"
#include "fence/model.h"
#include "fence/stuck.h"
#include "fence/waits.h"

#define FRAME_LIMIT 1024
#define LATE_FRAME_LIMIT 64
#define STALL_LIMIT 32
#define WORST_FRAME_LIMIT 4
#define RECENT_SIGNALS 64
/* A name that is kept is looked up again once this many newer ones might evict it. */
#define NAME_REFRESH_AGE 2048

enum fence_span {
	SPAN_FRAME,
	SPAN_JOB,
	SPAN_FENCE,
	SPAN_WAIT,
	SPAN_STUCK,
	SPAN_GAP,
	SPAN_APPLICATION_FRAME,
	SPAN_STALL,
	SPAN_ACTIVITY,
};

struct totals {
	uint64_t events;
	uint64_t lost_events;
	uint64_t gaps;
	uint64_t blind_ns;
	uint64_t unpaired;
	uint64_t signaled;
	uint64_t errors;
	uint64_t dependencies;
	uint64_t submissions;
	uint64_t frames;
	uint64_t judged;
	uint64_t late_frames;
	uint64_t seen_late_frames;
	uint64_t missed_vblanks;
	uint64_t stalls;
	uint64_t freezes;
	uint64_t stuck_episodes;
	uint64_t cpu_waits;
	uint64_t cpu_wait_ns;
	uint64_t max_cpu_wait_ns;
	uint64_t stopped_ns; /* the part of blind_ns without the display too */
	uint64_t evicted_watches;
};

/* What a thread has done that explains what it does next. */
struct fence_thread {
	uint32_t tid;
	uint32_t name;
	char comm[16];
	bool worker;
	bool running_job;
	uint64_t next_job;
	uint64_t nameless_run;
	uint64_t commit_ns;
	uint64_t submitted_ns;
	uint64_t fill_bytes;
	uint64_t noted_ns; /* of fill_bytes and edges */
	unsigned int edge_count;
	struct edge edges[FENCE_EDGES];
};

struct cpu_state {
	uint64_t last_ns;
	uint64_t last_signal;
	uint32_t vblank_device;
};

struct fence_model {
	const struct fence_limits *limits;
	/* Never NULL. */
	const struct activity_source *activity;
	/* NULL until fence_model_connect(). */
	struct threads *threads_known;
	struct span_ring *spans;
	uint32_t last_span_number;
	uint32_t resolution_ns;
	uint64_t first_ns;
	uint64_t now_ns;
	uint64_t gap_ns; /* nothing is known to be whole before this */
	uint64_t blind_since_ns; /* shed by the budget, or stopped */
	uint64_t stopped_since_ns;
	struct interval last_gap;
	uint64_t sources_on;
	bool sees_waits;
	uint64_t source_events[SOURCE_COUNT];
	struct rolling totals;
	struct totals total_rows[ROLLING_ROWS];

	struct table *fences;
	struct table *contexts;
	struct table *threads;
	struct table *crtcs;
	/* One event often asks for each of these twice. Entries are reused but never removed. */
	struct fence_thread *last_thread;
	struct context *last_context;
	struct named_rows timelines;
	struct named_rows processes;
	uint64_t kept;
	uint64_t dropped_edges;
	uint64_t recent_signals[RECENT_SIGNALS];
	uint64_t recent_signal_count;
	struct jobs jobs;
	struct waits waits;
	struct watch_list watched;

	uint64_t frame_count;
	uint64_t late_count;
	struct frame frames[FRAME_LIMIT];
	struct explanation late[LATE_FRAME_LIMIT];
	struct explanation worst[WORST_FRAME_LIMIT];
	struct explanation worst_job;
	uint64_t worst_job_id;
	struct applications applications;
	uint64_t stall_count;
	struct explanation stalls[STALL_LIMIT];
	uint64_t freeze_count;
	struct interval freezes[RECENT_FREEZES];
	uint64_t activity_kept_ns;
	struct cpu_state cpus[CPU_LIMIT];
};

/* In threads.c. */
struct fence_thread *thread_of(struct fence_model *model, const struct fact *fact);
struct actor actor_of(struct fence_model *model, const struct fact *fact);
void processes_init(struct named_rows *processes);
void process_add(struct process *into, const struct process *from);
/* NULL for no actor. */
struct process *process_of(struct fence_model *model, struct actor actor);
/* Gives @job what its thread did to prepare it. */
void thread_prepare_job(struct fence_model *model, struct fence_thread *thread, struct fence *job);
void threads_on_process(struct fence_model *model, const struct fact *fact);
void threads_on_submit(struct fence_model *model, const struct fact *fact);
void threads_on_fill(struct fence_model *model, const struct fact *fact);
void threads_on_used(struct fence_model *model, const struct fact *fact);

/* A new span of @actor's, with an id of its own and no values; fill in the rest. */
struct span *model_span(struct fence_model *model, enum fence_span kind, struct interval when,
			struct actor actor);

static inline struct totals *model_totals(struct fence_model *model, uint64_t time_ns)
{
	return rolling_at(&model->totals, time_ns);
}

static inline uint32_t model_name(struct fence_model *model, const char *text)
{
	return span_ring_name(model->spans, text);
}

static inline const char *model_text(const struct fence_model *model, uint32_t name)
{
	return span_ring_text(model->spans, name);
}

/* CPUs' clocks can disagree a little, and a duration is never negative. */
static inline uint64_t elapsed(uint64_t from_ns, uint64_t to_ns)
{
	return to_ns > from_ns ? to_ns - from_ns : 0;
}

/* Right across a 32-bit wrap. */
static inline int32_t seq_distance(uint32_t from, uint32_t to)
{
	return (int32_t)(to - from);
}
