/* ring_size.h: the sizes of the hypervisor's ring that do the kernel no harm. */
#pragma once

#include "common/util.h"

#define HYP_PAGE_HEADER_BYTES 16

/*
 * The largest size up to @size_bytes that the kernel is sure to load, in KiB. It
 * budgets its page descriptors for whole pages but fills them less a header, and
 * oopses without hVHE when the two counts differ.
 */
static inline uint64_t hyp_safe_ring_kb(uint64_t size_bytes, uint64_t page_bytes)
{
	/* Past this many pages the headers add up to a page, and no size is safe. */
	uint64_t most_bytes = page_bytes / HYP_PAGE_HEADER_BYTES * page_bytes;
	uint64_t least_kb = page_bytes / 1024 + 1;
	uint64_t kb = MIN(size_bytes, most_bytes) / 1024;

	while (kb > least_kb && howmany(kb * 1024, page_bytes - HYP_PAGE_HEADER_BYTES) !=
					howmany(kb * 1024, page_bytes))
		kb--;
	/* The kernel's own default: two pages, less what would spill into a third. */
	return MAX(kb, 2 * page_bytes / 1024 - 1);
}
