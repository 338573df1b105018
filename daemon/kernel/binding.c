#include "kernel/binding.h"

#include <event-parse.h>

#include "common/text.h"
#include "core/memory.h"
#include "kernel/symbols.h"

enum reading { READ_NUMBER, READ_SIGNED, READ_STRING, READ_POINTER, READ_SYMBOL, READ_LIST };
/* Nearly all fields are of the first three sorts, and each has a short loop of its own. */
enum sort { SORT_U32, SORT_U64, SORT_DYNAMIC_STRING, SORT_OTHER, SORT_COUNT };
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
	/* In the order of their sorts, each of which ends where ends[] says. */
	struct bound_field fields[EVENT_FIELDS];
	const struct bound_field *ends[SORT_COUNT];
	uint32_t slots; /* a mask */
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

bool binding_is_wanted(const struct event_shape *shapes, const char *system, const char *format,
		       size_t length)
{
	return next_named(shapes, system, format, length);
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
		binding->slots |= 1U << wanted->slot;
		if (bound->reading == READ_SYMBOL)
			bound->namer = namer_new(&binding->format, wanted->name);
		binding->least_bytes =
			MAX(binding->least_bytes, (size_t)bound->offset + bound->size);
		binding->count++;
	}
	return true;
}

static enum sort sort_of(const struct bound_field *field)
{
	if (field->reading == READ_NUMBER && field->size >= 4)
		return field->size == 4 ? SORT_U32 : SORT_U64;
	if (field->reading == READ_STRING && field->place == PLACE_DYNAMIC)
		return SORT_DYNAMIC_STRING;
	return SORT_OTHER;
}

static void sort_fields(struct binding *binding)
{
	struct bound_field unsorted[EVENT_FIELDS], *next = binding->fields;

	memcpy(unsorted, binding->fields, sizeof(unsorted));
	for (enum sort sort = 0; sort < SORT_COUNT; sort++) {
		for (size_t i = 0; i < binding->count; i++)
			if (sort_of(&unsorted[i]) == sort)
				*next++ = unsorted[i];
		binding->ends[sort] = next;
	}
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
	sort_fields(binding);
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

static bool is_whole_string(const char *at, size_t size)
{
	return size && size <= EVENT_TEXT_BYTES && !at[size - 1];
}

static const char *string_of(struct bytes array, char copy[EVENT_TEXT_BYTES])
{
	if (is_whole_string(array.at, array.left))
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

/* The string stayed in the kernel. Its address is no reader's to see, so it gets a number. */
static const char *name_address(uint64_t address, struct event_strings *strings, char *copy)
{
	for (size_t i = 0; address && i < ARRAY_SIZE(strings->unnamed); i++) {
		if (strings->unnamed[i] && strings->unnamed[i] != address)
			continue;
		strings->unnamed[i] = address;
		snprintf(copy, EVENT_TEXT_BYTES, "unnamed%zu", i + 1);
		return copy;
	}
	return "";
}

static void read_scalar(const struct bound_field *field, struct bytes record,
			struct trace_event *event, struct event_strings *strings)
{
	uint64_t number = load_number(record.at + field->offset, field->size);
	unsigned int unused = 64 - 8 * field->size;

	if (field->reading == READ_SIGNED)
		number = (int64_t)(number << unused) >> unused;
	event_set_number(event, field->slot, number);
	if (field->reading == READ_SYMBOL)
		event->texts[field->slot] = namer_name(field->namer, record.at, record.left);
	if (field->reading == READ_POINTER)
		event_set_text(event, field->slot,
			       name_address(number, strings, strings->slots[field->slot]));
}

/* Reads every field from @field on, of whatever sort. */
static __attribute__((noinline)) void read_rest(const struct binding *binding,
						const struct bound_field *field,
						struct bytes record, struct trace_event *event,
						struct event_strings *strings)
{
	for (; field < binding->ends[SORT_OTHER]; field++) {
		char *copy = strings->slots[field->slot];

		if (field->reading == READ_STRING)
			event_set_text(event, field->slot,
				       string_of(array_of(field, record), copy));
		else if (field->reading == READ_LIST)
			event_set_number(event, field->slot,
					 mask_of(array_of(field, record), field->item_bytes));
		else
			read_scalar(field, record, event, strings);
	}
}

static void fill_slot(struct trace_event *event, size_t slot, uint64_t number, const char *text)
{
	event->numbers[slot] = number;
	event->texts[slot] = text;
}

bool binding_read(const struct binding *binding, const void *record, size_t size,
		  struct trace_event *event, struct event_strings *strings)
{
	const struct bound_field *field = binding->fields;
	const char *at = record;

	if (size < binding->least_bytes)
		return false;
	event->shape = binding->shape;
	event->pid = record_pid(record);
	event->in_interrupt = at[2] & EVENT_FLAGS_IN_INTERRUPT;
	event->present = binding->slots;
	for (; field < binding->ends[SORT_U32]; field++)
		fill_slot(event, field->slot, load_number(at + field->offset, 4), NULL);
	for (; field < binding->ends[SORT_U64]; field++)
		fill_slot(event, field->slot, load_number(at + field->offset, 8), NULL);
	for (; field < binding->ends[SORT_DYNAMIC_STRING]; field++) {
		size_t start = load_number(at + field->offset, 2);
		size_t length = load_number(at + field->offset + 2, 2);

		if (start + length > size || !is_whole_string(at + start, length))
			break;
		fill_slot(event, field->slot, UNKNOWN, at + start);
	}
	if (field < binding->ends[SORT_OTHER])
		read_rest(binding, field, (struct bytes){ at, size }, event, strings);
	return true;
}
