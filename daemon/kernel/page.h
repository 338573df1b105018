/*
 * page.h: walks one page of a kernel ring buffer. libtraceevent's kbuffer
 * trusts the lengths that it reads; a file's cannot be trusted.
 */
#pragma once

#include "core/bytes.h"

/* A record's header is its type and a time delta. Types from 1 up are its length in words. */
#define PAGE_TYPE_BITS 5
#define PAGE_SHORT_TYPES 28
/* With many CPUs' pages read by turns, the processor does not fetch ahead by itself. */
#define PAGE_PREFETCH_BYTES 512

/* From the file events/header_page. */
struct page_layout {
	size_t page_bytes;
	size_t data_offset;
};

struct page_cursor {
	const unsigned char *next;
	const unsigned char *end;
	/* The record that page_next() found. */
	const unsigned char *record;
	size_t record_bytes;
	uint64_t time_ns;
	/* Events lost before this page, or UNKNOWN. Whoever reports it clears it. */
	uint64_t lost;
	bool damaged;
};

/* False if @text, which ends with NUL, is no header_page. */
bool page_layout_parse(const char *text, struct page_layout *layout);

/* Only @size bytes of the page may be there. A loss not yet cleared is carried on. */
void page_open(struct page_cursor *cursor, const struct page_layout *layout, const void *page,
	       size_t size);

/* For page_next(): the same, past headers of any type. */
bool page_seek(struct page_cursor *cursor);

/* Moves to the next record. False at the page's end. */
static inline bool page_next(struct page_cursor *cursor)
{
	const unsigned char *at = cursor->next;
	size_t left = cursor->end - at;
	uint32_t header = left >= sizeof(header) ? load_number(at, sizeof(header)) : 0;
	size_t words = header & ((1U << PAGE_TYPE_BITS) - 1);

	if (!words || words > PAGE_SHORT_TYPES || sizeof(header) + words * 4 > left)
		return page_seek(cursor);
	__builtin_prefetch(at + PAGE_PREFETCH_BYTES);
	cursor->time_ns += header >> PAGE_TYPE_BITS;
	cursor->record = at + sizeof(header);
	cursor->record_bytes = words * 4;
	cursor->next = cursor->record + cursor->record_bytes;
	return true;
}
