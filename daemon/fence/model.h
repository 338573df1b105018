/*
 * model.h: fences, jobs and frames, built from facts in time order. It has no
 * clock and does no I/O, and its memory is fixed when it is made.
 */
#pragma once

#include "core/activity.h"
#include "core/span.h"
#include "fence/fact.h"

struct fence_model;

struct fence_limits {
	/* A job, or a fence that is waited for, is stuck once pending this long. */
	uint64_t stuck_ns;
	/* A screen that nobody draws to for this long is idle, not late. */
	uint64_t idle_ns;
};

/* @limits is borrowed, and may change between calls. */
struct fence_model *fence_model_new(const struct fence_limits *limits);
void fence_model_free(struct fence_model *model);

/* Both are borrowed. With no @activity no thread is blamed, and no application is known. */
void fence_model_connect(struct fence_model *model, const struct activity_source *activity,
			 struct threads *threads);

void fence_model_feed(struct fence_model *model, const struct fact *fact);

/* @count events of @cpu, or UNKNOWN, were lost just before @time_ns. */
void fence_model_gap(struct fence_model *model, unsigned int cpu, uint64_t count, uint64_t time_ns);

/* Every fact up to @time_ns has been fed. Returns when to call again, or NEVER. */
uint64_t fence_model_advance(struct fence_model *model, uint64_t time_ns);

/*
 * The same, and declares stuck what has been pending too long. Call it only
 * when no word of a loss before @time_ns can still come.
 */
uint64_t fence_model_judge(struct fence_model *model, uint64_t time_ns);

/* Forgets what a gap has left in doubt since before @time_ns, unless it had been stuck. */
void fence_model_give_up(struct fence_model *model, uint64_t time_ns);

/* From when on the kernel should be asked what is pending, and for which jobs; or NEVER. */
uint64_t fence_model_check_ns(const struct fence_model *model);

/* True once a flip has come from the BPF hook, which proves that it fires. */
bool fence_model_has_hooked_flips(const struct fence_model *model);

/* A capture is over. Before @whole_from_ns it lacks some CPUs' events. */
void fence_model_finish(struct fence_model *model, uint64_t whole_from_ns, uint64_t end_ns);

/* True until the first fact. */
bool fence_model_is_empty(const struct fence_model *model);

/* How many facts @source has given. */
uint64_t fence_model_source_events(const struct fence_model *model, enum fence_source source);

/* True if @source is known to be on, or has spoken. */
bool fence_model_sees(const struct fence_model *model, enum fence_source source);

const struct span_ring *fence_model_spans(const struct fence_model *model);
