/*
 * page.h: walks one page of a kernel ring buffer. libtraceevent's kbuffer
 * trusts the lengths that it reads; a file's cannot be trusted.
 */
#pragma once

#include "base/util.h"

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

/* False at the page's end. */
bool page_next(struct page_cursor *cursor);
