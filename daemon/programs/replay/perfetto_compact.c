#include "programs/replay/perfetto_compact.h"

#include "common/text.h"
#include "core/memory.h"
#include "core/threads.h"
#include "programs/replay/perfetto_events.h"

/* Perfetto ends a bundle long before it has so many names. */
#define NAME_LIMIT 4096
#define NUMBER_COLUMNS 3

enum { INTERN_TABLE = 5 };
enum { WAKING_COMM = 1, WAKING_PID, WAKING_PRIO, WAKING_TARGET_CPU = 5 };

/* The columns of one kind of event, and the fields of its full message that they fill. */
struct layout {
	unsigned int event;
	unsigned int time_column, flags_column, name_column;
	unsigned int name_field;
	unsigned int columns[NUMBER_COLUMNS];
	unsigned int fields[NUMBER_COLUMNS];
};

/* A switch comes last, so that of equal times it follows the waking that it answers. */
/* clang-format off */
static const struct layout layouts[] = {
	{ SCHED_WAKING, 7, 12, 11, WAKING_COMM,
	  { 8, 9, 10 }, { WAKING_PID, WAKING_TARGET_CPU, WAKING_PRIO } },
	{ SCHED_SWITCH, 1, 0, 6, SWITCH_NEXT_COMM,
	  { 2, 3, 4 }, { SWITCH_PREV_STATE, SWITCH_NEXT_PID, SWITCH_NEXT_PRIO } },
};
/* clang-format on */

struct columns {
	struct bytes times, flags, names, numbers[NUMBER_COLUMNS];
	uint64_t time_ns;
};

struct expander {
	struct bytes *names;
	size_t name_count;
	struct buffer event;
};

/* Older traces have no column of flags. */
static bool write_event(struct expander *expander, const struct layout *layout,
			struct columns *columns)
{
	struct buffer *out = &expander->event;
	uint64_t index = wire_varint(&columns->names);
	char name[THREAD_NAME_BYTES];
	bool whole = index < expander->name_count && !columns->names.cut;
	size_t begun;

	if (!whole)
		return false;
	text_copy(name, sizeof(name), expander->names[index].at, expander->names[index].left);
	buffer_reset(out);
	proto_number(out, FTRACE_TIMESTAMP, columns->time_ns += wire_varint(&columns->times));
	proto_number(out, FTRACE_FLAGS, wire_varint(&columns->flags));
	begun = proto_begin(out, layout->event);
	proto_string(out, layout->name_field, name);
	for (size_t i = 0; i < NUMBER_COLUMNS; i++) {
		proto_number(out, layout->fields[i], wire_varint(&columns->numbers[i]));
		whole &= !columns->numbers[i].cut;
	}
	proto_end(out, begun);
	return whole && !columns->times.cut && !out->failed;
}

static struct columns find_columns(struct bytes compact, const struct layout *layout)
{
	struct columns columns = { wire_find(compact, layout->time_column).bytes,
				   wire_find(compact, layout->flags_column).bytes,
				   wire_find(compact, layout->name_column).bytes };

	for (size_t i = 0; i < NUMBER_COLUMNS; i++)
		columns.numbers[i] = wire_find(compact, layout->columns[i]).bytes;
	return columns;
}

bool perfetto_expand_compact(struct bytes compact, void (*take)(void *owner, struct bytes event),
			     void *owner)
{
	CLEANUP(cleanup_free)
	struct bytes *names = memory_new(MIN(compact.left + 1, NAME_LIMIT), sizeof(*names));
	struct expander expander = { names };
	struct bytes fields = compact;
	struct wire_field field;
	bool whole = true;

	while (wire_next(&fields, &field))
		if (field.id == INTERN_TABLE && expander.name_count < NAME_LIMIT)
			names[expander.name_count++] = field.bytes;
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		struct columns columns = find_columns(compact, &layouts[i]);

		while (columns.times.left &&
		       (whole &= write_event(&expander, &layouts[i], &columns)))
			take(owner, (struct bytes){ expander.event.data, expander.event.length });
	}
	buffer_free(&expander.event);
	return whole && !fields.cut;
}
