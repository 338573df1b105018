#include "ipc/parameters.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

static bool read_number(const json_t *given, uint64_t *value)
{
	*value = json_integer_value(given);
	return json_is_integer(given) && json_integer_value(given) >= 0;
}

static bool read_identifier(const json_t *given, int base, uint64_t *value)
{
	const char *text = json_string_value(given);
	char *end;

	if (!text)
		return read_number(given, value);
	errno = 0;
	*value = strtoull(text, &end, base);
	return isxdigit((unsigned char)text[0]) && !*end && !errno;
}

static bool read_field(const struct field *field, const json_t *given, void *value)
{
	switch (field->type) {
	case FIELD_NUMBER:
		return read_number(given, value);
	case FIELD_ID:
	case FIELD_ADDRESS:
		return read_identifier(given, field->type == FIELD_ID ? 10 : 16, value);
	case FIELD_REAL:
		*(double *)value = json_number_value(given);
		return json_is_number(given);
	case FIELD_BOOL:
		*(bool *)value = json_is_true(given);
		return json_is_boolean(given);
	case FIELD_STRING:
		*(const char **)value = json_string_value(given);
		return json_is_string(given);
	case FIELD_TEXT:
		if (!json_is_string(given) || json_string_length(given) >= field->size)
			return false;
		memcpy(value, json_string_value(given), json_string_length(given));
		return true;
	default:
		return false;
	}
}

const char *parameters_read(const struct field_table *table, json_t *given, void *object)
{
	const char *key;
	json_t *value;

	if (table)
		field_clear(table, object);
	json_object_foreach(given, key, value) {
		const struct field *field = table ? field_find(table, key, strlen(key)) : NULL;

		if (!field || (!json_is_null(value) &&
			       !read_field(field, value, (char *)object + field->offset)))
			return key;
	}
	return NULL;
}
