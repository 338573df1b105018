/* binary.h: the code of one image, as the decoder holds it. */
#pragma once

#include "etm/protocol.h"
#include "programs/decoder/symbols.h"

struct segment {
	/* As a struct location counts. */
	uint64_t position;
	uint64_t size;
	uint32_t offset;
	const uint8_t *bytes;
};

struct binary {
	/* Unless this is MISS_NONE, trace cannot be decoded against it. */
	enum miss_reason reason;
	struct layout layout;
	struct segment segments[LAYOUT_SEGMENT_LIMIT];
	size_t segment_count;
	struct symbols symbols;

	/* What it lacks, a separate debug file may have. */
	bool has_symbol_table;
	struct debug_link link;

	Dwfl *dwfl, *debug_dwfl;
	void *copy;
	size_t copy_size;
};

/* Takes @fd, which is negative if code->reason says why. Never NULL. */
struct binary *binary_new(const struct code *code, int fd);
void binary_free(struct binary *binary);

/* Takes @fd. Only its symbols are read, and whether it has line tables. */
void binary_add_debug_file(struct binary *binary, int fd);
