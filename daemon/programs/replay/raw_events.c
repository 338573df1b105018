#include "programs/replay/raw_events.h"

#include "common/text.h"
#include "kernel/symbols.h"

void raw_events_release(struct raw_events *raw)
{
	for (size_t place = 0; place < raw->kind_count; place++)
		for (size_t i = 0; i < LISTENER_LIMIT; i++)
			binding_free(raw->kinds[place].bindings[i]);
}

/* A format file begins "name: NAME\nID: NUMBER\n". */
static const struct wanted_name *read_start(const struct raw_events *raw, const char *text,
					    size_t length, uint64_t *id)
{
	char start[2 * EVENT_NAME_BYTES], name[EVENT_NAME_BYTES] = "";
	const char *at = start;

	text_copy(start, sizeof(start), text, length);
	if (!scan_word(&at, "name: "))
		return NULL;
	length = strcspn(at, "\n");
	text_copy(name, sizeof(name), at, length);
	at += length;
	if (!scan_word(&at, "\nID: ") || !scan_decimal(&at, id) || *id >= RECORD_ID_LIMIT)
		return NULL;
	return dispatch_find(raw->dispatch, name);
}

bool raw_events_add(struct raw_events *raw, const char *system, const char *text, size_t length)
{
	uint64_t id = 0;
	const struct wanted_name *name = read_start(raw, text, length, &id);

	for (size_t i = 0; name && i < raw->dispatch->count; i++) {
		struct raw_kind *kind;

		if (!binding_is_wanted(name->shapes[i], system, text, length))
			continue;
		if (!format_is_within_limits(text, length))
			return false;
		if (!raw->places[id] && raw->kind_count == RAW_KIND_LIMIT)
			break;
		if (!raw->places[id])
			raw->places[id] = ++raw->kind_count;
		kind = &raw->kinds[raw->places[id] - 1];
		kind->name = name;
		kind->listeners |= 1U << i;
		binding_free(kind->bindings[i]);
		kind->bindings[i] = binding_new(name->shapes[i], system, text, length);
	}
	return true;
}
