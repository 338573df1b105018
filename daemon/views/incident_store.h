/*
 * incident_store.h: incidents on disk. Each is ID.pftrace, which Perfetto opens, and
 * ID.json, which describes it and is written last: without it there is no incident.
 */
#pragma once

#include <limits.h>

#include "common/quota.h"
#include "core/buffer.h"
#include "core/field.h"
#include "core/worker.h"

#define INCIDENT_FORMAT 1
#define INCIDENT_LIMIT 256
/* A longer why is not stored. */
#define INCIDENT_WHY_BYTES (60 << 10)

struct incident {
	uint64_t format;
	uint64_t id;
	char trigger[8];
	char rule[64];
	char text[256];
	bool critical;
	uint64_t uid;
	uint64_t unix_ns;
	uint64_t time_ns;
	uint64_t from_ns;
	uint64_t spans;
	uint64_t troubles;
	uint64_t size_bytes;
	char kernel[72];
	/* JSON, or NULL. It is the store's, from incident_store_save() on. */
	char *why;
};

extern const struct field_table incident_fields;

struct incident_store {
	char folder[PATH_MAX - 64];
	/* Oldest first. */
	struct incident *incidents;
	size_t count;
	uint64_t next_id;
	/* Descriptions that are damaged or of a later format. They are left alone. */
	uint64_t unreadable;

	/* Set it after incident_store_open(). With none, a save blocks. */
	struct worker *worker;
	/* From incident_store_save() until a poll has told the result. */
	bool saving;

	/* While @work is pending the worker has the rest, and reads @incidents. */
	struct work work;
	struct incident fresh;
	struct buffer trace;
	/* One for each incident, and last the fresh one. */
	struct quota_file files[INCIDENT_LIMIT + 1];
	int result;
};

/* Reads what is there, and removes what a crash left half written. @state_dir may be NULL. */
void incident_store_open(struct incident_store *store, const char *state_dir);
/* Waits for a save that is under way. */
void incident_store_close(struct incident_store *store);

/*
 * Begins to save, on the worker, as a disk may stall. It takes @trace's memory. Only
 * once that has succeeded are older incidents removed to meet @quota_bytes.
 */
void incident_store_save(struct incident_store *store, const struct incident *incident,
			 struct buffer *trace, uint64_t quota_bytes);

/* -EINPROGRESS until the save has ended; then its result, once. */
int incident_store_poll(struct incident_store *store);

uint64_t incident_store_used_bytes(const struct incident_store *store);

/* NULL if there is none. Borrowed until the loop's next turn. */
const struct incident *incident_store_find(const struct incident_store *store, uint64_t id);

/* A descriptor of the incident's trace, or -errno. The worker may call it. */
int incident_store_open_trace(const struct incident_store *store, uint64_t id);
