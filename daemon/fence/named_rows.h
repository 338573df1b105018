/*
 * named_rows.h: a bounded set of named rows, for rings, timelines and processes.
 * When it is full, a new name takes the row of one that has been idle for a
 * minute, or else is summed under "(other)". Where rows have a weight, the lightest
 * makes room instead, and its sums go to "(other)".
 */
#pragma once

#include "core/span.h"
#include "core/table.h"

#define NAMED_ROW_LIMIT 64
#define WEIGHED_ROW_LIMIT 512
#define NAMED_ROW_OTHER "(other)"

struct named_rows_key {
	char name[SPAN_NAME_BYTES];
	char group[SPAN_NAME_BYTES]; /* a ring's device, a timeline's driver */
	uint64_t number; /* a process's id */
};

/* The start of every row. */
struct named_row {
	struct named_rows_key key;
	uint64_t used_ns;
	uint64_t serial;
	/* The weight of the row that it pushed out: so a heavy latecomer is not the next to go. */
	uint64_t head_start;
};

/* Stays safe to use after its row has gone to another name. Starts zeroed. */
struct named_rows_ref {
	struct named_row *row;
	uint64_t serial;
};

struct named_rows {
	struct table *rows;
	uint64_t last_serial;
	uint64_t full_until_ns; /* no row can have been idle for long enough before this */
	void (*prepare)(void *row);
	/* Both or neither. */
	uint64_t (*weigh)(const void *row);
	void (*add)(void *into, const void *row);
};

/* @prepare, if any, sees each new row. */
void named_rows_init(struct named_rows *named_rows, size_t row_bytes, void (*prepare)(void *row));
/* It holds WEIGHED_ROW_LIMIT. A name that comes back after losing its row begins anew. */
void named_rows_init_weighed(struct named_rows *named_rows, size_t row_bytes,
			     uint64_t (*weigh)(const void *row),
			     void (*add)(void *into, const void *row));
void named_rows_release(struct named_rows *named_rows);

/* Either name may be NULL. */
struct named_rows_ref named_rows_get(struct named_rows *named_rows, const char *name,
				     const char *group, uint64_t number, uint64_t now_ns);

/* NULL if the row has gone. */
static inline void *named_row(struct named_rows_ref ref)
{
	return ref.row && ref.row->serial == ref.serial ? ref.row : NULL;
}
