/* jobs.h: jobs on their way through rings, and where their time goes. */
#pragma once

#include "core/histogram.h"
#include "core/rolling.h"
#include "fence/graph.h"

#define UNSETTLED_LIMIT 256

struct ring_counts {
	uint64_t queued;
	uint64_t run;
	uint64_t done;
	uint64_t killed;
	uint64_t failed;
	uint64_t timed_out;
	uint64_t dependency_ns;
	uint64_t queue_ns;
	uint64_t executing_ns;
};

struct ring {
	struct named_row row;
	struct rolling counts;
	struct ring_counts rows[ROLLING_ROWS];
	struct histogram queue_to_run;
	struct histogram run_to_done;
	struct histogram executing;
	uint64_t last_run;
	uint64_t last_done;
	uint64_t last_done_ns;
	uint64_t progress_ns; /* when a job was last found to have ended in a gap */
	uint32_t name;
	uint32_t device;
	bool lazy;
	bool tells_dependencies;
};

struct process {
	struct named_row row;
	uint64_t jobs;
	uint64_t dependency_ns;
	uint64_t queue_ns;
	uint64_t executing_ns;
	uint64_t waits;
	uint64_t wait_ns;
	bool dependencies_unknown;
};

struct jobs {
	struct named_rows rings;
	struct table *aliases;
	uint32_t nameless;
	/* Ended jobs whose error may still be on its way, oldest first. */
	uint64_t unsettled[UNSETTLED_LIMIT];
	uint64_t unsettled_first;
	uint64_t unsettled_end;
	uint64_t settle_ns;
	/* A lost run event makes a job look killed. */
	uint64_t first_killed_ns;
	uint64_t last_killed_ns;
	bool killed_in_doubt;
};

void jobs_init(struct jobs *jobs);
void jobs_release(struct jobs *jobs);

void jobs_on_device(struct fence_model *model, const struct fact *fact);
void jobs_on_queue(struct fence_model *model, const struct fact *fact);
void jobs_on_run(struct fence_model *model, const struct fact *fact);
void jobs_on_done(struct fence_model *model, const struct fact *fact);
void jobs_on_depends(struct fence_model *model, const struct fact *fact);
void jobs_on_limit(struct fence_model *model, const struct fact *fact);
void jobs_on_timeout(struct fence_model *model, const struct fact *fact);
void jobs_on_retire(struct fence_model *model, const struct fact *fact);

/* In outcome.c. @job has just been given its ended_ns. */
void outcome_note(struct fence_model *model, struct fence *job);
/* Counts the jobs that ended long enough before @time_ns; updates jobs.settle_ns. */
void outcome_settle(struct fence_model *model, uint64_t time_ns);
/* Counts @job at once, if it is still to be counted. */
void outcome_settle_now(struct fence_model *model, struct fence *job);
/* "done", "killed", "failed" or "timed out". */
const char *outcome_name(const struct fence *job);
