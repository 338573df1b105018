/*
 * ring_copy.h: turns what bpf/hyp.bpf.c copied of a ring into events. It is pure. A copy
 * is checked whole, against the ring's own count, before any of it is believed.
 */
#pragma once

#include "hyp/parse.h"
#include "hyp_shared.h"

/* How far one ring has been read. It starts zeroed, with the ring. */
struct ring_cursor {
	struct ring_position position;
	/* Within that page: its own time, and the end and time of the last record read. */
	uint64_t page_ns;
	uint64_t offset;
	uint64_t time_ns;
	/* Events seen and lost. */
	uint64_t counted;
	bool overflowed;
};

struct ring_decoder {
	struct ring_layout layout;
	uint16_t enter_id;
	uint16_t exit_id;
	/* The kernel's numbers, as enum hyp_reason. */
	uint8_t reasons[256];
};

enum ring_verdict {
	RING_CAUGHT_UP,
	RING_HAS_MORE,
	/* These give no event. The first is another program's doing, as by a read or a reset. */
	RING_DISTURBED,
	RING_MALFORMED,
};

/* False unless the layout has both an enter and an exit that can be read. */
bool ring_decoder_init(struct ring_decoder *decoder, const struct ring_layout *layout);

/* Gives @parser the events of @copy that follow @cursor, and any loss before them. */
enum ring_verdict ring_copy_read(const struct ring_decoder *decoder, struct ring_cursor *cursor,
				 const struct ring_exchange *copy, struct hyp_parser *parser);
