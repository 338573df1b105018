#include "core/buffer.h"

#include <stdarg.h>

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

/* Always leaves one spare byte, for the NUL of buffer_string(). */
bool buffer_grow(struct buffer *buffer, size_t more)
{
	size_t capacity = MAX(buffer->capacity, 256);
	char *data = NULL;

	if (more < BUFFER_LIMIT_BYTES - buffer->length) {
		while (capacity <= buffer->length + more)
			capacity *= 2;
		data = realloc(buffer->data, capacity);
	}
	if (!data) {
		buffer->failed = true;
		return false;
	}
	buffer->data = data;
	buffer->capacity = capacity;
	return true;
}

void buffer_add_number(struct buffer *buffer, uint64_t number)
{
	/* Twice the longest, so that the copy is of one size, and needs no call. */
	char digits[40] = "";
	const size_t longest = sizeof(digits) / 2;
	size_t first = longest;

	if (buffer->capacity - buffer->length <= longest && !buffer_grow(buffer, longest))
		return;
	if (number < 10) {
		buffer->data[buffer->length++] = (char)('0' + number);
		return;
	}
	for (; number; number /= 10)
		digits[--first] = (char)('0' + number % 10);
	memcpy(buffer->data + buffer->length, digits + first, longest);
	buffer->length += longest - first;
}

void buffer_add_billionths(struct buffer *buffer, uint64_t billionths)
{
	buffer_add_number(buffer, billionths / NS_PER_S);
	/* The 1 keeps the leading zeros, and its place is the point's. */
	buffer_add_number(buffer, NS_PER_S + billionths % NS_PER_S);
	if (!buffer->failed)
		buffer->data[buffer->length - strlen(".123456789")] = '.';
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);
	if (length < 0 ||
	    (buffer->capacity - buffer->length <= (size_t)length && !buffer_grow(buffer, length)))
		return;

	va_start(arguments, format);
	vsnprintf(buffer->data + buffer->length, (size_t)length + 1, format, arguments);
	va_end(arguments);
	buffer->length += length;
}

const char *buffer_string(struct buffer *buffer)
{
	if (!buffer->data)
		return "";
	buffer->data[buffer->length] = '\0';
	return buffer->data;
}
