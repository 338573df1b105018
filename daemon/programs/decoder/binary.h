/* binary.h: the code of one image, as the decoder holds it. */
#pragma once

#include "etm/protocol.h"
#include "programs/decoder/symbols.h"

#define BINARY_SEGMENT_LIMIT 16

struct segment {
	/* As a struct location counts. */
	uint64_t position;
	uint64_t size;
	uint32_t offset;
	const uint8_t *bytes;
};

struct binary {
	/* Unless this is MISS_NONE, it has no segments. */
	enum miss_reason reason;
	struct layout layout;
	struct segment segments[BINARY_SEGMENT_LIMIT];
	size_t segment_count;
	struct symbols symbols;

	Dwfl *dwfl;
	void *copy;
	size_t copy_size;
};

/* Takes @fd, which is negative if code->reason says why. Never NULL. */
struct binary *binary_new(const struct code *code, int fd);
void binary_free(struct binary *binary);
