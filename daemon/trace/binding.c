#include "trace/binding.h"

#include <event-parse.h>
#include <inttypes.h>

#include "base/memory.h"
#include "base/text.h"
#include "trace/symbols.h"

/* The kernel's TRACE_FLAG_HARDIRQ, _SOFTIRQ and _NMI. */
#define FLAGS_IN_INTERRUPT (0x08 | 0x10 | 0x40)

enum reading { READ_NUMBER, READ_SIGNED, READ_STRING, READ_POINTER, READ_SYMBOL, READ_LIST };
enum place { PLACE_FIXED, PLACE_DYNAMIC, PLACE_RELATIVE };

struct bound_field {
	uint32_t offset;
	uint32_t size;
	uint8_t reading;
	uint8_t place;
	uint8_t slot;
	uint8_t item_bytes;
	struct namer *namer;
};

struct binding {
	const struct event_shape *shape;
	unsigned int id;
	size_t least_bytes;
	size_t count;
	struct bound_field fields[EVENT_FIELDS];
	/* Kept only for namers. */
	struct format format;
};

bool shape_is_named(const struct event_shape *shape, const char *system, const char *name)
{
	return !(shape->flags & SHAPE_MADE_UP) && !strcmp(shape->name, name) &&
	       !strcmp(shape->system, system);
}

static const struct event_shape *next_named(const struct event_shape *shape, const char *system,
					    const char *format, size_t length)
{
	const char *end = memchr(format, '\n', length);
	char name[128];

	if (!shape || !end || end - format < 6)
		return NULL;
	text_copy(name, sizeof(name), format + 6, end - format - 6); /* past "name: " */
	for (; shape->name; shape++)
		if (shape_is_named(shape, system, name))
			return shape;
	return NULL;
}

static bool is_word_size(size_t size)
{
	return size && size <= 8 && powerof2(size);
}

/* libtraceevent knows the size of a dynamic array's items only for C's own types. */
static size_t item_bytes(const struct tep_format_field *field)
{
	if (strstr(field->type, "64"))
		return 8;
	if (strstr(field->type, "32"))
		return 4;
	return is_word_size(field->elementsize) ? field->elementsize : 4;
}

static bool bind_field(struct bound_field *bound, char letter, const struct tep_format_field *field)
{
	bool array = field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC);

	if (field->offset < 0 || field->size < 0)
		return false;
	bound->offset = field->offset;
	bound->size = field->size;
	bound->item_bytes = item_bytes(field);
	if (field->flags & TEP_FIELD_IS_DYNAMIC)
		bound->place =
			field->flags & TEP_FIELD_IS_RELATIVE ? PLACE_RELATIVE : PLACE_DYNAMIC;
	if (array) {
		bound->reading = letter == 'l' ? READ_LIST : READ_STRING;
		return strchr("lsy", letter) && (bound->place == PLACE_FIXED || field->size == 4);
	}
	if (letter == 's')
		bound->reading = READ_POINTER;
	else if (letter == 'y')
		bound->reading = READ_SYMBOL;
	else if (letter == 'd' && (field->size >= 4 || field->flags & TEP_FIELD_IS_SIGNED))
		bound->reading = READ_SIGNED;
	return is_word_size(field->size);
}

static bool bind_fields(struct binding *binding)
{
	char letters[EVENT_FIELDS];
	size_t count = pattern_conversions(binding->shape, letters);

	for (size_t i = 0; i < count; i++) {
		const struct event_field *wanted = &binding->shape->fields[i];
		struct bound_field *bound = &binding->fields[binding->count];
		const struct tep_format_field *field;

		if (!wanted->name)
			continue;
		field = tep_find_field(binding->format.event, wanted->name);
		if (!field)
			return false;
		if (wanted->slot == NO_SLOT)
			continue;
		if (!bind_field(bound, letters[i], field))
			return false;
		bound->slot = wanted->slot;
		if (bound->reading == READ_SYMBOL)
			bound->namer = namer_new(&binding->format, wanted->name);
		binding->least_bytes =
			MAX(binding->least_bytes, (size_t)bound->offset + bound->size);
		binding->count++;
	}
	return true;
}

static struct binding *bind_shape(const struct event_shape *shape, const char *format,
				  size_t length)
{
	struct binding *binding = memory_new(1, sizeof(*binding));
	bool has_symbols = strstr(shape->pattern, "%y");

	binding->shape = shape;
	binding->least_bytes = RECORD_COMMON_BYTES;
	if (!format_parse(&binding->format, format, length, has_symbols) ||
	    (unsigned int)binding->format.event->id >= RECORD_ID_LIMIT || !bind_fields(binding)) {
		binding_free(binding);
		return NULL;
	}
	binding->id = binding->format.event->id;
	if (!has_symbols)
		format_free(&binding->format);
	return binding;
}

struct binding *binding_new(const struct event_shape *shapes, const char *system,
			    const char *format, size_t length)
{
	struct binding *binding = NULL;

	while (!binding && (shapes = next_named(shapes, system, format, length)))
		binding = bind_shape(shapes++, format, length);
	return binding;
}

void binding_free(struct binding *binding)
{
	if (!binding)
		return;
	for (size_t i = 0; i < binding->count; i++)
		namer_free(binding->fields[i].namer);
	format_free(&binding->format);
	free(binding);
}

const struct event_shape *binding_shape(const struct binding *binding)
{
	return binding->shape;
}

unsigned int binding_id(const struct binding *binding)
{
	return binding->id;
}

static struct bytes array_of(const struct bound_field *field, struct bytes record)
{
	uint32_t where;

	if (field->place == PLACE_FIXED)
		return (struct bytes){ record.at + field->offset, field->size };
	where = load_number(record.at + field->offset, sizeof(where));
	record = bytes_from(record,
			    (where & 0xffff) +
				    (field->place == PLACE_RELATIVE ? field->offset + 4 : 0));
	record.left = MIN(record.left, where >> 16);
	return record;
}

static const char *string_of(struct bytes array, char copy[EVENT_TEXT_BYTES])
{
	if (array.left && array.left <= EVENT_TEXT_BYTES && !array.at[array.left - 1])
		return array.at;
	text_copy(copy, EVENT_TEXT_BYTES, array.at, array.left);
	return copy;
}

static uint64_t mask_of(struct bytes array, size_t size)
{
	uint64_t mask = 0;

	while (array.left >= size) {
		uint64_t index = bytes_number(&array, size);

		mask |= index < 64 ? 1ULL << index : 0;
	}
	return mask;
}

static void read_scalar(const struct bound_field *field, struct bytes record,
			struct trace_event *event, char copy[EVENT_TEXT_BYTES])
{
	uint64_t number = load_number(record.at + field->offset, field->size);
	unsigned int unused = 64 - 8 * field->size;

	if (field->reading == READ_SIGNED)
		number = (int64_t)(number << unused) >> unused;
	event_set_number(event, field->slot, number);
	if (field->reading == READ_SYMBOL)
		event->texts[field->slot] = namer_name(field->namer, record.at, record.left);
	if (field->reading == READ_POINTER) {
		/* The string stayed in the kernel, so its address must stand for it. */
		snprintf(copy, EVENT_TEXT_BYTES, "%" PRIx64, number);
		event->texts[field->slot] = copy;
	}
}

bool binding_read(const struct binding *binding, const void *record, size_t size,
		  struct trace_event *event, struct event_strings *strings)
{
	struct bytes bytes = { record, size };

	if (size < binding->least_bytes)
		return false;
	event->shape = binding->shape;
	event->pid = record_pid(record);
	event->in_interrupt = bytes.at[2] & FLAGS_IN_INTERRUPT;
	event->present = 0;
	for (size_t i = 0; i < binding->count; i++) {
		const struct bound_field *field = &binding->fields[i];
		char *copy = strings->slots[field->slot];

		if (field->reading == READ_STRING)
			event_set_text(event, field->slot, string_of(array_of(field, bytes), copy));
		else if (field->reading == READ_LIST)
			event_set_number(event, field->slot,
					 mask_of(array_of(field, bytes), field->item_bytes));
		else
			read_scalar(field, bytes, event, copy);
	}
	return true;
}
