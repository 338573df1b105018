/* pattern.h: reads and writes an event's text by its shape's pattern. */
#pragma once

#include <string.h>

#include "kernel/event.h"

/* Where an event's strings are kept when they cannot be borrowed from its bytes. */
struct event_strings {
	char slots[EVENT_SLOTS + 1][EVENT_TEXT_BYTES];
	/* For binding_read(), and zeroed at first: the addresses of names that it has numbered. */
	uint64_t unnamed[256];
};

/* @conversion points past a "%". Returns what follows the conversion. */
static inline const char *pattern_skip(const char *conversion)
{
	return *conversion == '{' ? strchr(conversion, '}') + 1 : conversion + 1;
}

/* The letter of each field's conversion, in order. Returns their number. */
size_t pattern_conversions(const struct event_shape *shape, char letters[EVENT_FIELDS]);

/* True if all of @text, which ends with NUL, fits. It then sets @event's shape and slots. */
bool pattern_match(const struct event_shape *shape, const char *text, struct trace_event *event,
		   struct event_strings *strings);

/* @size must be 1 or more. Returns the length, after any cut. */
size_t pattern_print(const struct trace_event *event, char *out, size_t size);

static inline bool digits_fit(const char *start, const char *end)
{
	while (end - start > 20 && *start == '0')
		start++;
	return end - start == 20 && memcmp(start, "18446744073709551615", 20) <= 0;
}

/* These move *@at past the digits. False if there are none, or too many. */
static inline bool scan_decimal(const char **at, uint64_t *number)
{
	const char *start = *at;
	const char *next = start;
	uint64_t sum = 0;

	for (unsigned int digit; (digit = (unsigned char)*next - '0') < 10; next++)
		sum = sum * 10 + digit;
	/* Only so many digits can have wrapped, and that is too rare to check for at each one. */
	if (next - start >= 20 && !digits_fit(start, next))
		return false;
	*at = next;
	*number = sum;
	return next > start;
}

static inline const char *skip_spaces(const char *at)
{
	for (;; at++) {
		while (*at == ' ')
			at++;
		if (*at != '\t')
			return at;
	}
}

/* Moves *@at past @word if that is what comes next. */
static inline bool scan_word(const char **at, const char *word)
{
	size_t length = strlen(word);

	if (strncmp(*at, word, length) != 0)
		return false;
	*at += length;
	return true;
}
