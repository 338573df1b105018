/* protobuf.h: writes Protocol Buffers' wire format into a buffer. */
#pragma once

#include "core/buffer.h"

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
