/* state.h: the collector's own state, shared by its files. */
#pragma once

#include "core/worker.h"
#include "etm/burst_thread.h"
#include "etm/report.h"
#include "profile/spool.h"

enum etm_source { SOURCE_UNITS, SOURCE_STROBING, SOURCE_DECODER, SOURCE_SPOOL, SOURCE_COUNT };

/* One `record --etm`, from its call to its last reply. */
struct record_request {
	struct etm_settings settings;
	int fd;
	int client_fd;
	bool started;
	bool ended;
	struct perf_session_report session;
	const char *cut_short;
};

/* A job for the worker; the collector has one at a time. Any owner but itself is a client. */
struct store_job {
	void (*work)(void *owner);
	void (*done)(void *owner);
	void *owner;
	/* It reads the model's store, or changes the unsaved one. */
	bool borrows_stores;
};

/* The worker's own while it writes the spool. */
struct spool_save {
	struct spool spool;
	struct profile_store *store;
	int error;
	uint64_t evictions;
};

/* Whether to strobe by pulse, which opens even on cores where it cannot start. Starts zeroed. */
struct pulse_trial {
	unsigned int refusals;
	unsigned int skipped_bursts;
};

struct etm {
	const struct environment *environment;
	const struct etm_settings *settings;
	struct etm_model *model;
	struct etm_report report;
	struct interval watched;

	struct work work;
	struct store_job job;
	struct work rank_work;
	struct etm_ranking next_ranking;

	/* In a replay. */
	size_t recordings;
	bool lacks_names;
	struct table *digests;

	/* Live only, from here on. */
	bool present;
	bool active;
	bool paused;
	struct burst_thread *thread;
	bool burst_thread_records;
	/* It began under other settings or drivers: its trace counts, its verdict does not. */
	bool burst_thread_outdated;
	struct record_request *request;
	uint64_t next_burst_ns;
	/* From the monotonic clock, which perf uses, to the boot clock. */
	uint64_t clock_offset_ns;
	/* The period is doubled this often, for being throttled. */
	unsigned int backoff;
	struct pulse_trial pulse;
	/* perf_event_max_sample_rate before it first fell in a burst; 0 if it has not, or is back.
	 */
	uint64_t lost_sample_limit;

	struct perf_session_report session;
	struct source_status sources[SOURCE_COUNT];
	char strobing_text[64];

	struct spool spool;
	/* What the spool lacks; NULL while it is off. Not to be looked into during a job. */
	struct profile_store *unsaved;
	struct spool_save saving;
	bool save_due;
	uint64_t next_save_ns;
	uint64_t next_quota_bytes;
	int spool_error;
	/* Of the stores that were saved since start. */
	uint64_t spool_evictions;
};

/* bursts.c: starts what is due, and returns when something next is. */
uint64_t bursts_tick(struct etm *self, uint64_t now_ns);
/* Ends a burst early, and never a recording. It does not wait. */
void bursts_interrupt(struct etm *self, uint64_t now_ns);

/* stores.c: none of these waits for the worker but the last. */
void stores_rank(struct etm *self);
/* Once self->work is no longer pending, self->spool_error tells how it went. */
void stores_save(struct etm *self);
void stores_set_quota(struct etm *self, uint64_t quota_bytes);
/* self->work must not be pending. */
void stores_give(struct etm *self, struct store_job job);
/* If so, no window may be added. */
bool stores_are_lent(const struct etm *self);
void stores_finish(struct etm *self);

/* verdict.c: sets the status from how a capture opened, and from how it ended. */
void verdict_opened(struct etm *self, const struct etm_capture *capture);
void verdict_ended(struct etm *self, const struct etm_capture *capture,
		   const struct recording_reader *reader);
void pulse_trial_note(struct pulse_trial *trial, enum strobing strobing, bool refused);
void verdict_sources(struct etm *self);

extern const struct method etm_methods[];
