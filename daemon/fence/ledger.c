/* ledger.c: a bounded set of named rows. */
#include "fence/ledger.h"

#include "base/text.h"

#define IDLE_NS (60 * NS_PER_S)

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

/* The last row is kept for LEDGER_OTHER. */
static bool make_room(struct ledger *ledger, uint64_t now_ns)
{
	struct ledger_row *oldest = table_oldest(ledger->rows);

	if (table_count(ledger->rows) < LEDGER_ROWS - 1)
		return true;
	if (now_ns < oldest->used_ns + IDLE_NS)
		return false;
	oldest->serial = 0;
	table_remove(ledger->rows, oldest);
	return true;
}

struct ledger_ref ledger_get(struct ledger *ledger, const char *name, const char *group,
			     uint64_t number, uint64_t now_ns)
{
	static const struct ledger_key other = { .name = LEDGER_OTHER };
	struct ledger_key key = { .number = number };
	struct ledger_row *row;
	bool added = false;

	TEXT_SET(key.name, name);
	TEXT_SET(key.group, group);
	row = table_find(ledger->rows, &key);
	if (row)
		table_touch(ledger->rows, row);
	else
		row = table_get(ledger->rows, make_room(ledger, now_ns) ? &key : &other, &added);
	if (added) {
		row->serial = ++ledger->last_serial;
		if (ledger->prepare)
			ledger->prepare(row);
	}
	row->used_ns = now_ns;
	return (struct ledger_ref){ row, row->serial };
}
