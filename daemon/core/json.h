/*
 * json.h: writes a described struct as JSON. It is ours, not jansson's, because
 * a snapshot must take under a millisecond; the tests parse it back with jansson.
 */
#pragma once

#include "core/buffer.h"
#include "core/field.h"

/* No JSON of ours holds this byte. */
#define JSON_GAP '\1'

/*
 * @shown has FIELD_ROOT_ONLY and FIELD_DETAIL set if such fields are wanted. With
 * FIELD_PAGED, such a list has a JSON_GAP where the rest of its items belong.
 */
void json_write(struct buffer *out, const struct field_table *table, const void *object,
		unsigned int shown);

/* A quoted string; what text_printable() refuses becomes the text \xNN. */
void json_write_name(struct buffer *out, const char *text, size_t length);
