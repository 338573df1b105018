/*
 * named_rows.h: a bounded set of named rows, for rings, timelines and processes.
 * When it is full, a new name takes the row of one that has been idle for a
 * minute, or else is summed under "(other)".
 */
#pragma once

#include "core/span.h"
#include "core/table.h"

#define LEDGER_ROWS 64
#define LEDGER_OTHER "(other)"

struct ledger_key {
	char name[SPAN_NAME_BYTES];
	char group[SPAN_NAME_BYTES]; /* a ring's device, a timeline's driver */
	uint64_t number; /* a process's id */
};

/* The start of every row. */
struct ledger_row {
	struct ledger_key key;
	uint64_t used_ns;
	uint64_t serial;
};

/* Stays safe to use after its row has gone to another name. Starts zeroed. */
struct ledger_ref {
	struct ledger_row *row;
	uint64_t serial;
};

struct ledger {
	struct table *rows;
	uint64_t last_serial;
	uint64_t full_until_ns; /* no row can have been idle for long enough before this */
	void (*prepare)(void *row);
};

/* @prepare, if any, sees each new row. */
void ledger_init(struct ledger *ledger, size_t row_bytes, void (*prepare)(void *row));
void ledger_release(struct ledger *ledger);

/* Either name may be NULL. */
struct ledger_ref ledger_get(struct ledger *ledger, const char *name, const char *group,
			     uint64_t number, uint64_t now_ns);

/* NULL if the row has gone. */
static inline void *ledger_row(struct ledger_ref ref)
{
	return ref.row && ref.row->serial == ref.serial ? ref.row : NULL;
}
