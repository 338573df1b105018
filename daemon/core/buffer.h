/* buffer.h: bytes being put together, for replies and files. */
#pragma once

#include <string.h>

#include "common/util.h"

#define BUFFER_LIMIT_BYTES (64U << 20)

/*
 * Starts zeroed. Once memory or the limit runs out, @failed is set and further
 * bytes are dropped, so a writer checks once, at its end.
 */
struct buffer {
	char *data;
	size_t length;
	size_t capacity;
	bool failed;
};

void buffer_free(struct buffer *buffer);
bool buffer_grow(struct buffer *buffer, size_t more);

/* Empties it and keeps the memory. */
static inline void buffer_reset(struct buffer *buffer)
{
	buffer->length = 0;
	buffer->failed = false;
}

static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
	if (buffer->capacity - buffer->length <= length && !buffer_grow(buffer, length))
		return;
	memcpy(buffer->data + buffer->length, bytes, length);
	buffer->length += length;
}

static inline void buffer_add_string(struct buffer *buffer, const char *string)
{
	buffer_add(buffer, string, strlen(string));
}

static inline void buffer_add_char(struct buffer *buffer, char byte)
{
	buffer_add(buffer, &byte, 1);
}

void buffer_add_number(struct buffer *buffer, uint64_t number);
/* With all nine decimals. */
void buffer_add_billionths(struct buffer *buffer, uint64_t billionths);
PRINTF(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* The contents as a string, borrowed until the next change. */
const char *buffer_string(struct buffer *buffer);
