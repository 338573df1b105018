#include "hyp/line_cache.h"

#include <string.h>

#define FRACTION_DIGITS 6
/* Eight bytes from here tell the reasons apart, whether the seconds have 5 digits or 8. */
#define REASON_AT 38

_Static_assert(sizeof(hyp_line_cache_part[HYP_LINE_CACHE_PARTS]) <= HYP_TEXT_PADDING,
	       "all of it is read");

static inline uint64_t word_at(const char *text)
{
	uint64_t word;

	memcpy(&word, text, sizeof(word));
	return word;
}

/* The first word has the CPU. */
static inline struct hyp_line_cache_line *place_of(struct hyp_line_cache *cache, const char *line)
{
	uint64_t hash = (word_at(line) + word_at(line + REASON_AT)) * 0x9e3779b97f4a7c15ULL;

	return &cache->lines[hash >> (64 - HYP_LINE_CACHE_BITS)];
}

static inline hyp_line_cache_part difference(const struct hyp_line_cache_line *known,
					     const char *line, size_t index)
{
	hyp_line_cache_part part;

	memcpy(&part, line + index * sizeof(part), sizeof(part));
	return (part ^ known->text[index]) & known->mask[index];
}

static inline bool matches(const struct hyp_line_cache_line *known, const char *line)
{
	hyp_line_cache_part all = difference(known, line, 0) | difference(known, line, 1) |
				  difference(known, line, 2) | difference(known, line, 3);

	return known->length && !(all[0] | all[1]);
}

/* Six digits as one little-endian word: no loop, and no branch to mispredict. */
static inline bool read_fraction(const char *text, uint64_t *fraction_ns)
{
	uint64_t word = (word_at(text) ^ 0x3030303030303030ULL) << 16;

	if ((word | (word + 0x0606060606060606ULL)) & 0xf0f0f0f0f0f0f0f0ULL)
		return false;
	word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ffULL;
	word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffffULL;
	*fraction_ns = (uint32_t)(word * 10000 + (word >> 32)) * NS_PER_US;
	return true;
}

static __attribute__((noinline)) size_t learn(struct hyp_line_cache_line *known, const char *line,
					      struct hyp_event *event)
{
	size_t length = hyp_text_parse(line, event);
	uint64_t fraction_ns = 0;

	/* Android's lines end before REASON_AT, and a named reason borrows from its line. */
	if (!length || length > sizeof(known->text) || !event->names_vcpus ||
	    event->resolution_ns != NS_PER_US || event->reason == HYP_REASON_NAMED)
		return length;

	known->length = length;
	known->fraction_at = (const char *)memchr(line, '.', length) + 1 - line;
	memcpy(known->text, line, sizeof(known->text));
	memset(known->mask, 0, sizeof(known->mask));
	memset(known->mask, 0xff, length);
	memset((char *)known->mask + known->fraction_at, 0, FRACTION_DIGITS);
	read_fraction(line + known->fraction_at, &fraction_ns);
	known->event = *event;
	known->event.time_ns -= fraction_ns;
	known->event.name = NULL;
	return length;
}

size_t hyp_line_cache_parse(struct hyp_line_cache *cache, const char *line, struct hyp_event *event)
{
	struct hyp_line_cache_line *known = place_of(cache, line);
	uint64_t fraction_ns;

	if (!matches(known, line) || !read_fraction(line + known->fraction_at, &fraction_ns))
		return learn(known, line, event);
	*event = known->event;
	event->time_ns = known->event.time_ns + fraction_ns;
	return known->length;
}
