/* bytes.h: little-endian numbers and strings from bytes that may end anywhere. */
#pragma once

#include <string.h>

#include "common/util.h"

/* @size is 1, 2, 4 or 8. */
static inline uint64_t load_number(const void *at, size_t size)
{
	uint64_t wide;
	uint32_t word;
	uint16_t half;

	switch (size) {
	case 8:
		memcpy(&wide, at, sizeof(wide));
		return wide;
	case 4:
		memcpy(&word, at, sizeof(word));
		return word;
	case 2:
		memcpy(&half, at, sizeof(half));
		return half;
	default:
		return *(const unsigned char *)at;
	}
}

/* Reading past the end sets @cut and gives zeros, so a reader checks once, at its end. */
struct bytes {
	const char *at;
	size_t left;
	bool cut;
};

static inline struct bytes bytes_take(struct bytes *from, uint64_t size)
{
	struct bytes part = { from->at, size };

	if (size > from->left) {
		from->cut = true;
		from->left = 0;
		return *from;
	}
	from->at += size;
	from->left -= size;
	return part;
}

static inline uint64_t bytes_number(struct bytes *from, size_t size)
{
	struct bytes part = bytes_take(from, size);

	return part.cut ? 0 : load_number(part.at, size);
}

/* A length of @size bytes, and then that many. */
static inline struct bytes bytes_counted(struct bytes *from, size_t size)
{
	return bytes_take(from, bytes_number(from, size));
}

static inline const char *bytes_string(struct bytes *from)
{
	struct bytes part = bytes_take(from, strnlen(from->at, from->left) + 1);

	return part.cut ? "" : part.at;
}

/* What lies from @offset on. */
static inline struct bytes bytes_from(struct bytes whole, uint64_t offset)
{
	bytes_take(&whole, offset);
	return whole;
}
