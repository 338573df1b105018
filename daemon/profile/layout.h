/* layout.h: where the linker put a binary's code, and what a converter will find in the file. */
#pragma once

#include "common/util.h"

/* In place of an offset: somewhere in another binary. */
#define OUTSIDE UINT32_MAX
#define LAYOUT_SEGMENT_LIMIT 16

enum line_tables { LINES_UNKNOWN, LINES_NONE, LINES_OWN, LINES_SEPARATE };

/* An executable one. @offset is its address less the layout's base. */
struct layout_segment {
	uint64_t file_offset;
	uint32_t offset;
	uint32_t size;
};

/* All 0 if unknown, as for a copy of the running kernel's text. */
struct layout {
	/* Of the first PT_LOAD; then of the first executable one. */
	uint64_t base;
	uint64_t text_address;
	uint64_t text_offset;
	uint64_t text_size;
	/* In a vmlinux, the offset of the symbol from which the kernel's mapping counts. */
	uint64_t anchor;
	uint32_t machine; /* EM_AARCH64 and the like */
	uint16_t lines; /* enum line_tables */
	uint8_t dwarf5;
	/* As lld leaves it in a PIE that imports nothing. eu-unstrip fails at that. */
	uint8_t empty_dynsym;
	/* Those that are not in use have no size. */
	struct layout_segment segments[LAYOUT_SEGMENT_LIMIT];
};

/* The offset of @position, which is a file offset or counts from the anchor; or OUTSIDE. */
static inline uint32_t layout_place(const struct layout *layout, bool anchored, uint64_t position)
{
	for (size_t i = 0; i < LAYOUT_SEGMENT_LIMIT; i++) {
		const struct layout_segment *segment = &layout->segments[i];
		uint64_t into = anchored ? position + layout->anchor - segment->offset :
					   position - segment->file_offset;

		if (into < segment->size)
			return segment->offset + into;
	}
	return OUTSIDE;
}

/* UNKNOWN if no segment holds @offset. */
static inline uint64_t layout_file_offset(const struct layout *layout, uint32_t offset)
{
	for (size_t i = 0; i < LAYOUT_SEGMENT_LIMIT; i++)
		if (offset - layout->segments[i].offset < layout->segments[i].size)
			return layout->segments[i].file_offset +
			       (offset - layout->segments[i].offset);
	return UNKNOWN;
}
