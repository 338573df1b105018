/* named_rows.c: a bounded set of named rows. */
#include "fence/named_rows.h"

#include <assert.h>
#include <string.h>

#include "common/text.h"

#define IDLE_NS (60 * NS_PER_S)

static const struct named_rows_key other = { .name = NAMED_ROW_OTHER };

void named_rows_init(struct named_rows *named_rows, size_t row_bytes, void (*prepare)(void *row))
{
	*named_rows = (struct named_rows){
		.rows = table_new(NAMED_ROW_LIMIT, sizeof(struct named_rows_key), row_bytes),
		.prepare = prepare,
	};
}

void named_rows_init_weighed(struct named_rows *named_rows, size_t row_bytes,
			     uint64_t (*weigh)(const void *row),
			     void (*add)(void *into, const void *row))
{
	*named_rows = (struct named_rows){
		.rows = table_new(WEIGHED_ROW_LIMIT, sizeof(struct named_rows_key), row_bytes),
		.weigh = weigh,
		.add = add,
	};
}

void named_rows_release(struct named_rows *named_rows)
{
	table_free(named_rows->rows);
}

static bool is_other(const struct named_row *row)
{
	return memcmp(&row->key, &other, sizeof(other)) == 0;
}

/* Rows are used through their references, so the table's own order does not tell. */
static struct named_row *idlest_row(const struct named_rows *named_rows)
{
	struct named_row *row, *idlest = NULL;

	TABLE_FOR_EACH(named_rows->rows, row)
		if ((!idlest || row->used_ns < idlest->used_ns) && !is_other(row))
			idlest = row;
	return idlest;
}

/* The last row is kept for NAMED_ROW_OTHER. */
static bool make_room(struct named_rows *named_rows, uint64_t now_ns)
{
	struct named_row *idlest;

	if (table_count(named_rows->rows) < NAMED_ROW_LIMIT - 1)
		return true;
	if (now_ns < named_rows->full_until_ns)
		return false;
	idlest = idlest_row(named_rows);
	named_rows->full_until_ns = idlest->used_ns + IDLE_NS;
	if (now_ns < named_rows->full_until_ns)
		return false;
	idlest->serial = 0;
	table_remove(named_rows->rows, idlest);
	return true;
}

/* Returns the weight of the row that went, if one had to. */
static uint64_t fold_lightest(struct named_rows *named_rows)
{
	struct named_row *row, *lightest = NULL;
	uint64_t least = UINT64_MAX;

	if (table_count(named_rows->rows) <
	    WEIGHED_ROW_LIMIT - !table_find(named_rows->rows, &other))
		return 0;
	TABLE_FOR_EACH(named_rows->rows, row) {
		uint64_t weight = row->head_start + named_rows->weigh(row);

		if (weight <= least && !is_other(row)) {
			lightest = row;
			least = weight;
		}
	}
	assert(lightest);
	named_rows->add(table_get(named_rows->rows, &other, NULL), lightest);
	lightest->serial = 0;
	table_remove(named_rows->rows, lightest);
	return least;
}

struct named_rows_ref named_rows_get(struct named_rows *named_rows, const char *name,
				     const char *group, uint64_t number, uint64_t now_ns)
{
	struct named_rows_key key = { .number = number };
	struct named_row *row;
	bool added = false;

	TEXT_SET(key.name, name);
	TEXT_SET(key.group, group);
	row = table_find(named_rows->rows, &key);
	if (!row && named_rows->weigh) {
		uint64_t head_start = fold_lightest(named_rows);

		row = table_get(named_rows->rows, &key, &added);
		row->head_start = head_start;
	}
	if (!row)
		row = table_get(named_rows->rows, make_room(named_rows, now_ns) ? &key : &other,
				&added);
	if (added) {
		row->serial = ++named_rows->last_serial;
		if (named_rows->prepare)
			named_rows->prepare(row);
	}
	row->used_ns = now_ns;
	return (struct named_rows_ref){ row, row->serial };
}
