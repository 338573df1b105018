#include "kernel/pattern.h"

#include <ctype.h>
#include <inttypes.h>

#include "common/text.h"

/* Names that repeat the pattern's own words could make the search take for ever. */
#define MATCH_TRIES 256

struct matcher {
	struct trace_event *event;
	struct event_strings *strings;
	unsigned int tries;
};

size_t pattern_conversions(const struct event_shape *shape, char letters[EVENT_FIELDS])
{
	size_t count = 0;

	for (const char *at = shape->pattern; (at = strchr(at, '%')) && count < EVENT_FIELDS;) {
		if (at[1] != '*')
			letters[count++] = at[1];
		at = pattern_skip(at + 1);
	}
	return count;
}

/* 16 or more if @byte is no digit. */
static unsigned int hex_value(unsigned char byte)
{
	unsigned int digit = byte - '0', letter = (byte | 0x20) - 'a';

	return digit < 10 ? digit : MIN(letter, 6) + 10;
}

static bool scan_hex(const char **at, uint64_t *number)
{
	const char *start, *next;
	uint64_t sum = 0;

	*number = 0;
	if (**at == '(')
		return scan_word(at, "(nil)") || scan_word(at, "(null)") ||
		       scan_word(at, "(____ptrval____)") || scan_word(at, "(ptrval)");
	next = start = *at + ((*at)[0] == '0' && (*at)[1] == 'x' ? 2 : 0);
	for (unsigned int digit; (digit = hex_value(*next)) < 16; next++)
		sum = sum << 4 | digit;
	*at = next;
	*number = sum;
	return next > start && next - start <= 16;
}

static bool scan_signed(const char **at, uint64_t *number)
{
	bool negative = **at == '-';

	*at += negative;
	if (!scan_decimal(at, number))
		return false;
	if (negative)
		*number = -*number;
	return true;
}

/* @words is "a|b}". The longest wins, as one may begin another. */
static bool scan_choice(const char **at, const char *words, uint64_t *number)
{
	ssize_t best = -1;

	for (uint64_t index = 0; words[-1] != '}'; index++) {
		size_t length = strcspn(words, "|}");

		if ((ssize_t)length > best && !strncmp(*at, words, length)) {
			best = length;
			*number = index;
		}
		words += length + 1;
	}
	*at += MAX(best, 0);
	return best >= 0;
}

static bool scan_list(const char **at, uint64_t *mask)
{
	uint64_t index;

	for (*mask = 0; isxdigit((unsigned char)**at);) {
		if (!scan_hex(at, &index))
			return false;
		*mask |= index < 64 ? 1ULL << index : 0;
		if (**at == ',' && isdigit((unsigned char)(*at)[1]))
			++*at;
	}
	return true;
}

static bool scan_number(const char *conversion, const char **at, uint64_t *number)
{
	if (*conversion == '{')
		return scan_choice(at, conversion + 1, number);
	if (*conversion == 'l')
		return scan_list(at, number);
	*at = skip_spaces(*at);
	if (*conversion == 'u')
		return scan_decimal(at, number);
	return *conversion == 'd' ? scan_signed(at, number) : scan_hex(at, number);
}

static bool match(struct matcher *matcher, const char *pattern, const struct event_field *field,
		  const char *text);

/* The end of the shortest start of @text after which the rest fits; or NULL. */
static const char *match_free_text(struct matcher *matcher, const char *pattern,
				   const struct event_field *field, const char *text)
{
	size_t literal = strchrnul(pattern, '%') - pattern;

	if (!*pattern)
		return text + strlen(text);
	for (;; text++) {
		if (literal && !(text = strchr(text, *pattern)))
			return NULL;
		if (!strncmp(text, pattern, literal)) {
			if (++matcher->tries > MATCH_TRIES)
				return NULL;
			if (match(matcher, pattern + literal, field, text + literal))
				return text;
		}
		if (!*text)
			return NULL;
	}
}

static bool match_name(struct matcher *matcher, const char *pattern,
		       const struct event_field *field, const char *text)
{
	const char *end = match_free_text(matcher, pattern, field + 1, text);
	char *copy = matcher->strings->slots[field->slot];

	if (!end)
		return false;
	text_copy(copy, EVENT_TEXT_BYTES, text, end - text);
	event_set_text(matcher->event, field->slot, copy);
	return true;
}

static bool match(struct matcher *matcher, const char *pattern, const struct event_field *field,
		  const char *text)
{
	uint64_t number = 0;

	for (;; field++) {
		for (; *pattern && *pattern != '%'; pattern++, text++)
			if (*text != *pattern)
				return false;
		if (!*pattern++)
			return !*skip_spaces(text);
		if (*pattern == '*')
			return match_free_text(matcher, pattern + 1, field, text);
		if (*pattern == 's' || *pattern == 'y')
			return match_name(matcher, pattern + 1, field, text);
		if (!scan_number(pattern, &text, &number))
			return false;
		event_set_number(matcher->event, field->slot, number);
		pattern = pattern_skip(pattern);
	}
}

bool pattern_match(const struct event_shape *shape, const char *text, struct trace_event *event,
		   struct event_strings *strings)
{
	struct matcher matcher = { event, strings };

	event->shape = shape;
	event->present = 0;
	return match(&matcher, shape->pattern, shape->fields, text);
}

struct printer {
	char *at;
	char *last;
};

static void put(struct printer *out, const char *text, size_t length)
{
	length = MIN(length, (size_t)(out->last - out->at));
	memcpy(out->at, text, length);
	out->at += length;
}

static void put_number(struct printer *out, char letter, uint64_t number)
{
	char digits[24];

	if (letter == 'x')
		put(out, digits, sprintf(digits, "0x%" PRIx64, number));
	else if (letter == 'd')
		put(out, digits, sprintf(digits, "%" PRId64, (int64_t)number));
	else
		put(out, digits, sprintf(digits, "%" PRIu64, number));
}

static void put_choice(struct printer *out, const char *words, uint64_t index)
{
	size_t length = strcspn(words, "|}");

	for (; index && words[length] == '|'; index--) {
		words += length + 1;
		length = strcspn(words, "|}");
	}
	put(out, words, length);
}

static void put_list(struct printer *out, uint64_t mask)
{
	for (; mask; mask &= mask - 1) {
		put_number(out, 'x', __builtin_ctzll(mask));
		put(out, ",", (mask & (mask - 1)) != 0);
	}
}

/* Escaped, so that a name with a newline cannot pass for another event. */
static void put_name(struct printer *out, const char *name)
{
	char clean[EVENT_TEXT_BYTES];

	text_clean(clean, sizeof(clean), name, strlen(name));
	put(out, clean, strlen(clean));
}

static void put_field(struct printer *out, const char *conversion, const struct trace_event *event,
		      unsigned int slot)
{
	uint64_t number = slot == NO_SLOT ? 0 : event_number(event, slot);
	const char *text = slot == NO_SLOT ? "-" : event_text(event, slot);

	if (*conversion == 's' || *conversion == 'y')
		put_name(out, text ? text : "");
	else if (*conversion == '{')
		put_choice(out, conversion + 1, number);
	else if (*conversion == 'l')
		put_list(out, number);
	else
		put_number(out, *conversion, number);
}

size_t pattern_print(const struct trace_event *event, char *out, size_t size)
{
	const struct event_field *field = event->shape->fields;
	struct printer printer = { out, out + size - 1 };

	for (const char *pattern = event->shape->pattern; *pattern;) {
		size_t literal = strcspn(pattern, "%");

		put(&printer, pattern, literal);
		pattern += literal;
		if (!*pattern)
			break;
		if (pattern[1] != '*')
			put_field(&printer, pattern + 1, event, field++->slot);
		pattern = pattern_skip(pattern + 1);
	}
	*printer.at = '\0';
	return printer.at - out;
}
