/* protobuf.h: writes Protocol Buffers' wire format, and reads it from bytes that may end anywhere.
 */
#pragma once

#include "core/buffer.h"
#include "core/bytes.h"

enum wire_type { WIRE_VARINT, WIRE_FIXED64, WIRE_BYTES, WIRE_FIXED32 = 5 };

/* A nested message's length is written last, into this many bytes: up to 16 KiB. */
#define PROTO_LENGTH_BYTES 2

static inline void proto_varint(struct buffer *out, uint64_t value)
{
	char bytes[10];
	size_t count = 0;

	for (; value >= 0x80; value >>= 7)
		bytes[count++] = (char)(value | 0x80);
	bytes[count++] = (char)value;
	buffer_add(out, bytes, count);
}

static inline void proto_number(struct buffer *out, unsigned int field, uint64_t value)
{
	proto_varint(out, field << 3 | WIRE_VARINT);
	proto_varint(out, value);
}

static inline void proto_fixed64(struct buffer *out, unsigned int field, uint64_t value)
{
	proto_varint(out, field << 3 | WIRE_FIXED64);
	buffer_add(out, &value, sizeof(value));
}

static inline void proto_string(struct buffer *out, unsigned int field, const char *text)
{
	proto_varint(out, field << 3 | WIRE_BYTES);
	proto_varint(out, strlen(text));
	buffer_add_string(out, text);
}

/* Returns what proto_end() needs. */
static inline size_t proto_begin(struct buffer *out, unsigned int field)
{
	proto_varint(out, field << 3 | WIRE_BYTES);
	buffer_add(out, "\0", PROTO_LENGTH_BYTES);
	return out->length;
}

static inline void proto_end(struct buffer *out, size_t begun)
{
	size_t length = out->length - begun;

	if (out->failed)
		return;
	out->data[begun - 2] = (char)(length | 0x80);
	out->data[begun - 1] = (char)(length >> 7);
}

struct wire_field {
	unsigned int id;
	/* The one that its type does not fill is 0 or empty. */
	uint64_t number;
	struct bytes bytes;
};

static inline uint64_t wire_varint(struct bytes *from)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64 && !from->cut; shift += 7) {
		uint64_t byte = bytes_number(from, 1);

		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	from->cut = true;
	return 0;
}

/* False at the end; from->cut then tells if that came too soon, or the bytes made no sense. */
static inline bool wire_next(struct bytes *from, struct wire_field *field)
{
	uint64_t tag;

	if (!from->left || from->cut)
		return false;
	tag = wire_varint(from);
	*field = (struct wire_field){ .id = tag >> 3, .bytes.at = "" };
	if ((tag & 7) == WIRE_VARINT)
		field->number = wire_varint(from);
	else if ((tag & 7) == WIRE_BYTES)
		field->bytes = bytes_take(from, wire_varint(from));
	else if ((tag & 7) == WIRE_FIXED64 || (tag & 7) == WIRE_FIXED32)
		field->number = bytes_number(from, (tag & 7) == WIRE_FIXED64 ? 8 : 4);
	else
		from->cut = true;
	from->cut |= !field->id;
	return !from->cut;
}

/* The first field @id of @message; all zero and empty if there is none. */
static inline struct wire_field wire_find(struct bytes message, unsigned int id)
{
	struct wire_field field;

	while (wire_next(&message, &field))
		if (field.id == id)
			return field;
	return (struct wire_field){ .bytes.at = "" };
}
