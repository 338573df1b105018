#include "etm/split_windows.h"

#include <string.h>

#define SCAN_BYTES 8192
/* The longest opening: A-sync, Trace Info with every section, and a timestamp. */
#define OPENING_BYTES 64

enum { TRACE_INFO = 0x01, TIMESTAMP = 0x02, TRACE_ON = 0x04, TIMESTAMP_MARKER = 0x88 };

static const uint8_t a_sync[] = { 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x80, TRACE_INFO };

/* Past a number of at most @limit bytes, each of which says whether one follows. */
static const uint8_t *skip_number(const uint8_t *at, int limit)
{
	while (--limit && *at & 0x80)
		at++;
	return at + 1;
}

static bool opens_window(const uint8_t *sync)
{
	const uint8_t *at = sync + sizeof(a_sync);
	int sections = __builtin_popcount(*at++ & 0x1f);

	while (sections--)
		at = skip_number(at, 5);
	at += *at == TIMESTAMP_MARKER;
	if ((*at & ~1) == TIMESTAMP) {
		bool cycles = *at & 1;

		at = skip_number(at + 1, 9);
		at = cycles ? skip_number(at, 3) : at;
	}
	return *at == TRACE_ON;
}

uint64_t split_first_window(int fd, struct perf_section trace)
{
	for (uint64_t done = 0; done < trace.size; done += SCAN_BYTES) {
		uint8_t bytes[SCAN_BYTES + OPENING_BYTES] = { 0 };
		const uint8_t *at = bytes, *end = bytes + SCAN_BYTES + sizeof(a_sync) - 1;

		if (pread(fd, bytes, MIN(sizeof(bytes), trace.size - done), trace.offset + done) <=
		    0)
			break;
		/* TRBE pads the start of a record, and that belongs to the first window. */
		while (!done && at < end && *at == 0x70)
			at++;
		at += !done && at < end;
		for (; (at = memmem(at, end - at, a_sync, sizeof(a_sync))); at++)
			if (opens_window(at))
				return done + (at - bytes);
	}
	return trace.size;
}
