#include "kernel/page.h"

#include "kernel/pattern.h"

#define PAGE_LIMIT_BYTES (1U << 20)

#define COMMIT_LENGTH_MASK ((1U << 27) - 1)
#define COMMIT_LOSS_COUNTED (1U << 30)
#define COMMIT_LOSS (1U << 31)

#define DELTA_BITS 27
/* An absolute time has 59 bits; the page's time gives the rest. */
#define TIME_HIGH_BITS (0xf8ULL << 56)

enum { TYPE_LONG_DATA = 0, TYPE_PADDING = PAGE_SHORT_TYPES + 1, TYPE_TIME_EXTEND, TYPE_TIME_STAMP };

bool page_layout_parse(const char *text, struct page_layout *layout)
{
	const char *at = strstr(text, " data;");
	uint64_t offset;
	uint64_t size;

	if (!at || !scan_word(&at, " data;\toffset:") || !scan_decimal(&at, &offset) ||
	    !scan_word(&at, ";\tsize:") || !scan_decimal(&at, &size))
		return false;
	*layout = (struct page_layout){ offset + size, offset };
	return (offset == 12 || offset == 16) && size && size <= PAGE_LIMIT_BYTES - offset;
}

static void add_loss(struct page_cursor *cursor, uint64_t count)
{
	if (!count || __builtin_add_overflow(cursor->lost, count, &cursor->lost))
		cursor->lost = UNKNOWN;
}

void page_open(struct page_cursor *cursor, const struct page_layout *layout, const void *page,
	       size_t size)
{
	const unsigned char *bytes = page;
	size_t long_bytes = layout->data_offset - sizeof(uint64_t);
	uint32_t commit;
	size_t length;

	cursor->next = cursor->end = bytes;
	if (size < layout->data_offset)
		return;
	size -= layout->data_offset;
	commit = load_number(bytes + sizeof(uint64_t), sizeof(commit));
	length = commit & COMMIT_LENGTH_MASK;
	cursor->damaged |= length > size;
	cursor->time_ns = load_number(bytes, sizeof(uint64_t));
	cursor->next = bytes + layout->data_offset;
	cursor->end = cursor->next + MIN(length, size);

	if ((commit & COMMIT_LOSS_COUNTED) && length + long_bytes <= size)
		add_loss(cursor, load_number(cursor->end, long_bytes));
	else if (commit & COMMIT_LOSS)
		add_loss(cursor, UNKNOWN);
}

static bool end_damaged(struct page_cursor *cursor)
{
	cursor->next = cursor->end;
	cursor->damaged = true;
	add_loss(cursor, UNKNOWN);
	return false;
}

bool page_seek(struct page_cursor *cursor)
{
	while (cursor->end - cursor->next >= 8) {
		uint32_t header = load_number(cursor->next, 4);
		uint64_t word = load_number(cursor->next + 4, 4);
		uint32_t type = header & ((1U << PAGE_TYPE_BITS) - 1);
		uint32_t delta = header >> PAGE_TYPE_BITS;
		size_t skipped = type == TYPE_LONG_DATA ? 8 : 4;
		size_t length = type == TYPE_LONG_DATA || type == TYPE_PADDING ? word : type * 4;

		if (type >= TYPE_TIME_EXTEND) {
			cursor->time_ns &= type == TYPE_TIME_STAMP ? TIME_HIGH_BITS : UINT64_MAX;
			cursor->time_ns += word << DELTA_BITS | delta;
			cursor->next += 8;
			continue;
		}
		if (type == TYPE_PADDING && !delta)
			break;
		length = (length + 7) & ~(size_t)3;
		if (length < skipped || length > (size_t)(cursor->end - cursor->next))
			return type != TYPE_PADDING && end_damaged(cursor);
		cursor->time_ns += delta;
		cursor->record = cursor->next + skipped;
		cursor->record_bytes = length - skipped;
		cursor->next += length;
		if (type != TYPE_PADDING)
			return true;
	}
	return false;
}
