/* perfetto_wire.h: reads Protocol Buffers' wire format from bytes that may end anywhere. */
#pragma once

#include "formats/protobuf.h"
#include "kernel/bytes.h"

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
