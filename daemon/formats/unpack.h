/* unpack.h: the blocks of zlib or zstd inside a capture, within limits on size and work. */
#pragma once

#include "core/bytes.h"

/* Of one block, once unpacked. */
#define UNPACK_BLOCK_LIMIT_BYTES (64U << 20)
/* These follow "... is a trace.dat, but". */
#define UNPACK_TOO_LARGE \
	"a compressed block in it is past the limit of 64 MiB; record it uncompressed"
#define UNPACK_BOMB \
	"it unpacks to over 64 MiB at 500 to 1 or more, which no trace does; record it again"

enum packing { PACKING_NONE, PACKING_ZLIB, PACKING_ZSTD };

/* Starts zeroed; one for each capture. */
struct unpacker {
	void *zstd;
	uint64_t packed_bytes;
	uint64_t unpacked_bytes;
	unsigned int failures;
};

void unpacker_release(struct unpacker *unpacker);

/*
 * Returns the size of what @packed unpacks to. -ENOSPC if that is more than
 * @room, -EFBIG if the blocks so far make a bomb, and -EBADMSG if it is damaged.
 */
ssize_t unpack_block(struct unpacker *unpacker, enum packing packing, struct bytes packed,
		     char *out, size_t room);

/* True for what UNPACK_BOMB describes. */
static inline bool unpack_is_bomb(uint64_t packed_bytes, uint64_t unpacked_bytes)
{
	return unpacked_bytes > UNPACK_BLOCK_LIMIT_BYTES && unpacked_bytes / 500 >= packed_bytes;
}
