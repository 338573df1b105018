/* status.h: how a collector and each of its sources are doing, and what to do. */
#pragma once

#include "core/field.h"

enum state {
	STATE_OFF, /* switched off in the configuration */
	STATE_RUNNING,
	STATE_DEGRADED, /* works, but less well than this machine allows */
	STATE_NOT_APPLICABLE, /* no such hardware, or not in this capture: healthy */
	STATE_UNAVAILABLE, /* should work and does not */
};

enum source_state { SOURCE_MISSING, SOURCE_SILENT, SOURCE_FLOWING };

/* The strings are borrowed from the collector; NULL where there is none. */
struct source_status {
	const char *source;
	const char *state; /* from source_state_name() */
	const char *provider;
	const char *reason; /* why it is missing, and what cannot be known without it */
	const char *remedy;
	uint64_t events;
};

struct status {
	enum state state;
	const char *state_name;
	/* start() has work under way; systemd is told READY once nobody has. */
	bool starting;
	/* It works, and start() may yet mend a part that failed. */
	bool unfinished;
	char provider[96];
	char reason[256];
	char remedy[256];
	struct field_list sources; /* of struct source_status */
};

/* Every domain's report has a struct status, and its table begins with these. */
#define FIELD_STATUS(parent, member)                                                              \
	FIELD_AS("state", parent, member.state_name, STRING,                                      \
		 "running, degraded, off, not_applicable or unavailable."),                       \
		FIELD_AS("provider", parent, member.provider, TEXT,                               \
			 "Where the figures come from."),                                         \
		FIELD_AS("reason", parent, member.reason, TEXT, "Why the state is not running."), \
		FIELD_AS("remedy", parent, member.remedy, TEXT, "What would change that.")

extern const struct field_table source_status_fields;

const char *source_state_name(enum source_state state);

/* Sets the state, with @remedy (or NULL) and the reason that @format gives. */
PRINTF(4, 5)
void status_set(struct status *status, enum state state, const char *remedy, const char *format,
		...);
void status_set_running(struct status *status);

/* For two that share a section: the worse speaks, unless it has nothing to do here. */
void status_combine(struct status *status, const struct status *other);

static inline bool status_is_collecting(const struct status *status)
{
	return status->state == STATE_RUNNING || status->state == STATE_DEGRADED;
}
