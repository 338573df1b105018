#include "formats/named_event.h"

#include <ctype.h>

#include "common/text.h"
#include "formats/kernel_words.h"

void named_event_begin(struct named_event *named, const char *name, size_t length)
{
	memset(named->name, 0, sizeof(named->name));
	memcpy(named->name, name, MIN(length, sizeof(named->name) - 1));
	named->count = 0;
}

void named_event_add(struct named_event *named, struct named_value value)
{
	if (named->count < NAMED_FIELDS)
		named->fields[named->count++] = value;
}

/* The length of the "name" in a "name=" at @at, or 0. */
static size_t key_length(const char *at)
{
	size_t length = 0;

	while (isalnum((unsigned char)at[length]) || at[length] == '_')
		length++;
	return at[length] == '=' ? length : 0;
}

/* trace-cmd prints a field as the event's own format does, so hex may lack its "0x". */
static void read_number(struct named_value *value)
{
	const char *end = value->text.at + value->text.left;
	char *stop;

	value->kind = VALUE_TEXT;
	if (!value->text.left || isspace((unsigned char)*value->text.at))
		return;
	value->number = strtoull(value->text.at, &stop, 10);
	if (stop != end)
		value->number = strtoull(value->text.at, &stop, 16);
	if (stop == end)
		value->kind = VALUE_NUMBER;
}

void named_event_parse(struct named_event *named, const char *text)
{
	for (size_t length; named->count < NAMED_FIELDS && (length = key_length(text));) {
		const char *start = text + length + 1;
		const char *end = strchrnul(start, ' ');
		struct named_value value = { .name = { text, length } };

		while (*end && !key_length(end + 1))
			end = strchrnul(end + 1, ' ');
		value.text = (struct bytes){ start, end - start };
		read_number(&value);
		named_event_add(named, value);
		text = end + (*end != '\0');
	}
}

const struct named_value *named_event_find(const struct named_event *named, const char *field)
{
	size_t length = strlen(field);

	for (size_t i = 0; i < named->count; i++)
		if (named->fields[i].name.left == length &&
		    !memcmp(named->fields[i].name.at, field, length))
			return &named->fields[i];
	return NULL;
}

/* Neither source keeps dynamic arrays. A task state such as "D" is no hex. */
static bool fill_field(const struct named_event *named, const struct event_field *field,
		       char letter, struct trace_event *event, struct event_strings *strings)
{
	const struct named_value *value = named_event_find(named, field->name);
	char *text = strings->slots[field->slot];

	if (!value || letter == 'l')
		return false;
	if (letter != 's' && letter != 'y') {
		event_set_number(event, field->slot, value->number);
		return value->kind != VALUE_TEXT || field->slot == NO_SLOT;
	}
	if (letter == 'y' && value->kind == VALUE_NUMBER &&
	    !(value->text.left && isalpha((unsigned char)*value->text.at)))
		kernel_word(named, field->name, value->number, text);
	else
		text_copy(text, EVENT_TEXT_BYTES, value->text.at, value->text.left);
	event_set_text(event, field->slot, text);
	return true;
}

static bool fill_by(const struct named_event *named, const struct event_shape *shape,
		    struct trace_event *event, struct event_strings *strings)
{
	char letters[EVENT_FIELDS];
	size_t count = pattern_conversions(shape, letters);

	event->shape = shape;
	event->present = 0;
	for (size_t i = 0; i < count; i++)
		if (shape->fields[i].name &&
		    !fill_field(named, &shape->fields[i], letters[i], event, strings))
			return false;
	return true;
}

bool named_event_fill(const struct named_event *named, const struct event_shape *shapes,
		      struct trace_event *event, struct event_strings *strings)
{
	for (; shapes->name; shapes++)
		if (!(shapes->flags & SHAPE_MADE_UP) && !strcmp(shapes->name, named->name) &&
		    fill_by(named, shapes, event, strings))
			return true;
	return false;
}
