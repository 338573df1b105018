/*
 * tally.h: sums up the steps of one job and sends them to the daemon.
 *
 * Corrupt trace and wrong code show only some way after they begin, so steps
 * wait in a log, and count only once the next stretch of trace has been read too.
 */
#pragma once

#include "programs/decoder/regions.h"

#define TALLY_LOG_LIMIT 65536
#define TALLY_STEP_LIMIT 65536
#define TALLY_SLOTS (2 * TALLY_STEP_LIMIT)
#define TALLY_MISS_LIMIT 256

/* In the log, step.count holds the trace ID and this. */
#define LOGGED_TAKEN 0x100

/* Starts zeroed but for @regions. */
struct tally {
	struct regions *regions;
	struct job_counts counts;

	struct step log[TALLY_LOG_LIMIT];
	size_t logged;
	size_t ripe;

	/* An index into @steps, plus one. */
	uint32_t slots[TALLY_SLOTS];
	uint32_t slot_mask;
	struct step steps[TALLY_STEP_LIMIT];
	size_t step_count;

	struct miss misses[TALLY_MISS_LIMIT];
	size_t miss_count;
};

void tally_begin(struct tally *tally, uint64_t trace_bytes);

/* Forgets all of this job, and has the daemon do the same. */
void tally_abandon(struct tally *tally);

/* At the end of each stretch: counts the steps of the one before. */
void tally_ripen(struct tally *tally);

static inline void tally_log(struct tally *tally, const struct step *step)
{
	while (tally->logged == TALLY_LOG_LIMIT)
		tally_ripen(tally);
	tally->log[tally->logged++] = *step;
}

/* Drops the steps of @trace_id that still wait; 0 means those of every ID. */
void tally_distrust(struct tally *tally, uint8_t trace_id);

void tally_miss(struct tally *tally, uint16_t image, enum miss_reason reason);

/* Counts what waits, and queues all but the counts for the daemon. */
void tally_end(struct tally *tally);
