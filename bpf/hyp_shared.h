/* hyp_shared.h: the maps of hyp.bpf.c, as the daemon sees them too. */
#pragma once

#include "shared.h"

#define RING_COPY_BYTES (128U << 10)
#define RING_PAGE_LIMIT_BYTES (64U << 10)
#define RING_COPY_PAGES 32
#define RING_EVENT_LIMIT 64
#define RING_EVENT_NAME_BYTES 30
/* The page that is being written, the next, and two that can be read. */
#define RING_LEAST_PAGES 4

/* A page begins so; @length bytes of records follow. */
struct ring_page {
	uint64_t time_ns;
	uint64_t length;
};

enum ring_reason {
	RING_HVC,
	RING_SMC,
	RING_SYS,
	RING_PSCI,
	RING_HOST_ABORT,
	RING_GUEST_EXIT,
	RING_ERET_HOST,
	RING_ERET_GUEST,
	RING_REASONS,
};

/* This kernel's records, from its BTF: the events' format files give a wrong offset for vcpu. */
struct ring_layout {
	uint32_t edge_bytes;
	uint32_t reason_offset;
	uint32_t vcpu_offset;
	uint8_t reasons[RING_REASONS];
	uint32_t event_count;
	struct {
		char name[RING_EVENT_NAME_BYTES];
		uint16_t id;
	} events[RING_EVENT_LIMIT];
};

/*
 * A value of "positions", for each ring; the daemon's to write. Pages are numbered in the
 * order of their writing, without end.
 */
struct ring_position {
	uint64_t page;
	/* The ring is passed over while it has counted just so many events. */
	uint64_t entries;
};

enum ring_task { RING_DESCRIBE, RING_COPY };
enum ring_result { RING_NOT_RUN, RING_DONE, RING_NOTHING_NEW, RING_UNKNOWN_LAYOUT };

/* The one value of "exchange". */
struct ring_exchange {
	/* From the daemon: fadvise() at this offset of a pipe runs the task. */
	uint64_t key;
	uint32_t task;
	/* From the daemon, the first ring to look at; then the one that was copied. */
	uint32_t ring;
	uint32_t result;
	/* The kernel has been seen to poll the rings, so the map "news" will tell of events. */
	uint32_t watched;

	uint32_t cpu;
	uint32_t ring_pages;
	uint32_t page_bytes;
	uint32_t page_count;
	uint64_t first_page;
	/* The page that was being written, before and after the copy. */
	uint64_t tail_before;
	uint64_t tail_after;
	/* The ring's count of events, before the last page's copy and after. */
	uint64_t entries_before;
	uint64_t entries_after;
	/* A reader has swapped pages, so their order is no longer known. */
	uint32_t swapped;
	uint32_t barrier;

	struct ring_layout layout;
	/* At every page_bytes. The spare room is for the verifier, which knows no page size. */
	_Alignas(8) char pages[RING_COPY_BYTES + RING_PAGE_LIMIT_BYTES];
};

/*
 * The oldest page that is whole while @tail is written. The one before it is next to
 * be reused, and another CPU may see that begin before it sees the tail move.
 */
SHARED_INLINE uint64_t ring_oldest_page(uint64_t tail, uint64_t ring_pages)
{
	return less(tail + 2, ring_pages);
}

/*
 * Where a copy of at most @room pages begins. One who has fallen too far behind gets
 * the newest, so that the ring's count tells just how many events were lost.
 */
SHARED_INLINE uint64_t ring_first_page(uint64_t wanted, uint64_t tail, uint64_t ring_pages,
				       uint64_t room)
{
	uint64_t oldest = ring_oldest_page(tail, ring_pages);
	uint64_t newest = less(tail + 1, room);

	if (wanted >= oldest)
		return wanted < tail ? wanted : tail;
	return newest > oldest ? newest : oldest;
}
