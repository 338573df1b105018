/* named_rows.c: a bounded set of named rows. */
#include "fence/named_rows.h"

#include <string.h>

#include "common/text.h"

#define IDLE_NS (60 * NS_PER_S)

static const struct ledger_key other = { .name = LEDGER_OTHER };

void ledger_init(struct ledger *ledger, size_t row_bytes, void (*prepare)(void *row))
{
	*ledger = (struct ledger){
		.rows = table_new(LEDGER_ROWS, sizeof(struct ledger_key), row_bytes),
		.prepare = prepare,
	};
}

void ledger_release(struct ledger *ledger)
{
	table_free(ledger->rows);
}

static bool is_other(const struct ledger_row *row)
{
	return memcmp(&row->key, &other, sizeof(other)) == 0;
}

/* Rows are used through their references, so the table's own order does not tell. */
static struct ledger_row *idlest_row(const struct ledger *ledger)
{
	struct ledger_row *row, *idlest = NULL;

	TABLE_FOR_EACH(ledger->rows, row)
		if ((!idlest || row->used_ns < idlest->used_ns) && !is_other(row))
			idlest = row;
	return idlest;
}

/* The last row is kept for LEDGER_OTHER. */
static bool make_room(struct ledger *ledger, uint64_t now_ns)
{
	struct ledger_row *idlest;

	if (table_count(ledger->rows) < LEDGER_ROWS - 1)
		return true;
	if (now_ns < ledger->full_until_ns)
		return false;
	idlest = idlest_row(ledger);
	ledger->full_until_ns = idlest->used_ns + IDLE_NS;
	if (now_ns < ledger->full_until_ns)
		return false;
	idlest->serial = 0;
	table_remove(ledger->rows, idlest);
	return true;
}

struct ledger_ref ledger_get(struct ledger *ledger, const char *name, const char *group,
			     uint64_t number, uint64_t now_ns)
{
	struct ledger_key key = { .number = number };
	struct ledger_row *row;
	bool added = false;

	TEXT_SET(key.name, name);
	TEXT_SET(key.group, group);
	row = table_find(ledger->rows, &key);
	if (!row)
		row = table_get(ledger->rows, make_room(ledger, now_ns) ? &key : &other, &added);
	if (added) {
		row->serial = ++ledger->last_serial;
		if (ledger->prepare)
			ledger->prepare(row);
	}
	row->used_ns = now_ns;
	return (struct ledger_ref){ row, row->serial };
}
