/* state.h: the collector's own state, shared by its files. */
#pragma once

#include "etm/burst_thread.h"
#include "etm/report.h"
#include "profile/spool.h"

enum etm_source { SOURCE_UNITS, SOURCE_STROBING, SOURCE_DECODER, SOURCE_SPOOL, SOURCE_COUNT };

/* One `record --etm`, from its call to its last reply. */
struct record_order {
	struct etm_settings settings;
	int fd;
	bool started;
	bool ended;
	struct perf_session_report session;
	const char *cut_short;
};

struct etm {
	const struct environment *environment;
	const struct etm_settings *settings;
	struct etm_model *model;
	struct etm_report report;
	struct interval watched;

	/* Live only, from here on. */
	bool present;
	bool active;
	bool paused;
	struct burst_thread *thread;
	bool burst_thread_records;
	/* It began under other settings or drivers: its trace counts, its verdict does not. */
	bool burst_thread_outdated;
	struct record_order *order;
	uint64_t next_burst_ns;
	/* From the monotonic clock, which perf uses, to the boot clock. */
	uint64_t clock_offset_ns;
	/* The period is doubled this often, for being throttled. */
	unsigned int backoff;

	struct perf_session_report session;
	struct source_status sources[SOURCE_COUNT];
	char strobing_text[64];

	struct spool spool;
	/* What the spool lacks; NULL while it is off. */
	struct profile_store *unsaved;
	uint64_t next_save_ns;
	int spool_error;
	/* Of the stores that were saved since start. */
	uint64_t spool_evictions;
};

/* bursts.c: starts what is due, and returns when something next is. */
uint64_t bursts_tick(struct etm *self, uint64_t now_ns);
/* Ends a burst early, and never a recording. It does not wait. */
void bursts_interrupt(struct etm *self, uint64_t now_ns);
/* Writes the spool, if there is one. 0 or -errno. */
int bursts_save(struct etm *self);

/* verdict.c: sets the status from how a capture opened, and from how it ended. */
void verdict_opened(struct etm *self, const struct etm_capture *capture);
void verdict_ended(struct etm *self, const struct etm_capture *capture,
		   const struct recording_reader *reader);
void verdict_sources(struct etm *self);

extern const struct method etm_methods[];
