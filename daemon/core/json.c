#include "core/json.h"

#include <inttypes.h>
#include <math.h>

#include "common/text.h"

static size_t count_plain(const char *text, size_t length)
{
	/* Printable ASCII, less the quote and the backslash. */
	static const bool plain[256] = { [' ' ... '!'] = 1, ['#' ... '['] = 1, [']' ... '~'] = 1 };
	size_t count = 0;

	while (count < length && plain[(unsigned char)text[count]])
		count++;
	return count;
}

static void write_escaped(struct buffer *out, const char *text, size_t length)
{
	for (size_t at = 0; at < length;) {
		size_t count = count_plain(text + at, length - at) ?:
				       text_printable(text + at, length - at);

		if (text[at] == '"' || text[at] == '\\')
			buffer_add_char(out, '\\');
		if (count)
			buffer_add(out, text + at, count);
		else
			buffer_printf(out, "\\\\x%02x", (unsigned char)text[at]);
		at += count ? count : 1;
	}
}

void json_write_name(struct buffer *out, const char *text, size_t length)
{
	buffer_add_char(out, '"');
	write_escaped(out, text, length);
	buffer_add_char(out, '"');
}

static void write_lines(struct buffer *out, const char *text)
{
	buffer_add_char(out, '"');
	while (*text) {
		size_t length = strcspn(text, "\n");

		write_escaped(out, text, length);
		text += length;
		if (*text) {
			buffer_add_string(out, "\\n");
			text++;
		}
	}
	buffer_add_char(out, '"');
}

/* Nine decimals, so a share keeps one nanosecond in a second. */
static void write_real(struct buffer *out, double value)
{
	uint64_t billionths;

	if (value < 0 || value >= 1e9) {
		buffer_printf(out, "%.9e", value);
		return;
	}
	billionths = (uint64_t)llround(value * 1e9);
	if (billionths % NS_PER_S == 0) {
		buffer_add_number(out, billionths / NS_PER_S);
		buffer_add_string(out, ".0");
		return;
	}
	buffer_add_billionths(out, billionths);
	while (!out->failed && out->data[out->length - 1] == '0')
		out->length--;
}

static void write_base64(struct buffer *out, const struct field_bytes *bytes)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	buffer_add_char(out, '"');
	for (size_t at = 0; at < bytes->size; at += 3) {
		size_t count = MIN(bytes->size - at, 3);
		unsigned char in[3] = { 0 };
		char group[4] = { '=', '=', '=', '=' };

		memcpy(in, (const char *)bytes->data + at, count);
		for (size_t i = 0; i <= count; i++)
			group[i] = digits[(in[0] << 16 | in[1] << 8 | in[2]) >> (18 - 6 * i) & 63];
		buffer_add(out, group, sizeof(group));
	}
	buffer_add_char(out, '"');
}

static bool write_integer(struct buffer *out, enum field_type type, uint64_t value)
{
	if (value == UNKNOWN)
		return false;
	if (type == FIELD_ID)
		buffer_printf(out, "\"%" PRIu64 "\"", value);
	else if (type == FIELD_ADDRESS)
		buffer_printf(out, "\"0x%" PRIx64 "\"", value);
	else if (value <= INT64_MAX) /* Past that, jansson refuses the whole reply. */
		buffer_add_number(out, value);
	else
		return false;
	return true;
}

static bool write_text(struct buffer *out, const struct field *field, const char *text)
{
	if (text)
		json_write_name(out, text,
				field->type == FIELD_TEXT ? strnlen(text, field->size) :
							    strlen(text));
	return text;
}

static void write_list(struct buffer *out, const struct field *field, const void *object,
		       unsigned int shown)
{
	const void *item;

	buffer_add_char(out, '[');
	for (size_t i = 0; (item = field_item(field, object, i)); i++) {
		if (i)
			buffer_add_char(out, ',');
		json_write(out, field->table, item, shown);
	}
	if (field->flags & shown & FIELD_PAGED)
		buffer_add_char(out, JSON_GAP);
	buffer_add_char(out, ']');
}

static void write_map(struct buffer *out, const struct field_list *map)
{
	const struct field_pair *pairs = map->items;

	buffer_add_char(out, '{');
	for (size_t i = 0; i < map->count; i++) {
		if (i)
			buffer_add_char(out, ',');
		json_write_name(out, pairs[i].key, strlen(pairs[i].key));
		buffer_add_char(out, ':');
		if (!write_integer(out, FIELD_NUMBER, pairs[i].value))
			buffer_add_string(out, "null");
	}
	buffer_add_char(out, '}');
}

static void write_strings(struct buffer *out, const struct field_list *list)
{
	const char *const *strings = list->items;

	buffer_add_char(out, '[');
	for (size_t i = 0; i < list->count; i++) {
		if (i)
			buffer_add_char(out, ',');
		json_write_name(out, strings[i], strlen(strings[i]));
	}
	buffer_add_char(out, ']');
}

/* False, with nothing written, if the value is null. */
static bool write_value(struct buffer *out, const struct field *field, const void *object,
			unsigned int shown)
{
	const void *value = field_value(field, object);

	switch (field->type) {
	case FIELD_NUMBER:
	case FIELD_ID:
	case FIELD_ADDRESS:
		return write_integer(out, field->type, *(const uint64_t *)value);
	case FIELD_REAL:
		if (!isfinite(*(const double *)value))
			return false;
		write_real(out, *(const double *)value);
		return true;
	case FIELD_BOOL:
		buffer_add_string(out, *(const bool *)value ? "true" : "false");
		return true;
	case FIELD_TEXT:
	case FIELD_STRING:
		return write_text(out, field, field_text(field, object));
	case FIELD_LINES:
		write_lines(out, *(const char *const *)value);
		return true;
	case FIELD_STRINGS:
		write_strings(out, value);
		return true;
	case FIELD_JSON:
		value = *(const char *const *)value;
		if (value)
			buffer_add_string(out, value);
		return value;
	case FIELD_MAP:
		write_map(out, value);
		return true;
	case FIELD_BYTES:
		write_base64(out, value);
		return true;
	case FIELD_OBJECT:
	case FIELD_POINTER:
		value = field_child(field, object);
		if (value)
			json_write(out, field->table, value, shown);
		return value;
	case FIELD_LIST:
		write_list(out, field, object, shown);
		return true;
	default:
		return false;
	}
}

/* Half of a snapshot is keys, so each is written with one look for room. */
static void write_key(struct buffer *out, char before, const char *name)
{
	size_t length = strlen(name), size = length + strlen(",\"\":");
	char *at;

	if (out->capacity - out->length <= size && !buffer_grow(out, size))
		return;
	at = out->data + out->length;
	out->length += size;
	at[0] = before;
	at[1] = at[size - 2] = '"';
	at[size - 1] = ':';
	memcpy(at + 2, name, length); /* NOLINT(bugprone-not-null-terminated-result) */
}

void json_write(struct buffer *out, const struct field_table *table, const void *object,
		unsigned int shown)
{
	unsigned int hidden = (FIELD_ROOT_ONLY | FIELD_DETAIL) & ~shown;
	const struct field *end = table->fields + table->count;
	char before = '{';

	for (const struct field *field = table->fields; field < end; field++) {
		if (field->flags & hidden || field->type == FIELD_HISTOGRAM)
			continue;
		write_key(out, before, field->name);
		before = ',';
		if (!write_value(out, field, object, shown))
			buffer_add_string(out, "null");
	}
	if (before == '{')
		buffer_add_char(out, '{');
	buffer_add_char(out, '}');
}
