#include "formats/unpack.h"

#include <errno.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "core/memory.h"

/* A block may fail only at its very end, and that work shows in no size. */
#define FAILURE_LIMIT 16

void unpacker_release(struct unpacker *unpacker)
{
	ZSTD_freeDCtx(TAKE_PTR(unpacker->zstd));
}

static ssize_t unpack_zlib(struct bytes packed, char *out, size_t room)
{
	uLongf size = room;
	int result = uncompress((Bytef *)out, &size, (const Bytef *)packed.at, packed.left);

	if (result == Z_OK)
		return (ssize_t)size;
	return result == Z_BUF_ERROR ? -ENOSPC : -EBADMSG;
}

static ssize_t unpack_zstd(struct unpacker *unpacker, struct bytes packed, char *out, size_t room)
{
	size_t size;

	if (!unpacker->zstd)
		unpacker->zstd = memory_must(ZSTD_createDCtx());
	size = ZSTD_decompressDCtx(unpacker->zstd, out, room, packed.at, packed.left);
	if (!ZSTD_isError(size))
		return (ssize_t)size;
	return ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall ? -ENOSPC : -EBADMSG;
}

ssize_t unpack_block(struct unpacker *unpacker, enum packing packing, struct bytes packed,
		     char *out, size_t room)
{
	ssize_t size;

	if (unpacker->failures == FAILURE_LIMIT)
		return -EBADMSG;
	size = packing == PACKING_ZLIB ? unpack_zlib(packed, out, room) :
					 unpack_zstd(unpacker, packed, out, room);
	if (size < 0) {
		unpacker->failures++;
		return size;
	}
	unpacker->packed_bytes += packed.left;
	unpacker->unpacked_bytes += size;
	return unpack_is_bomb(unpacker->packed_bytes, unpacker->unpacked_bytes) ? -EFBIG : size;
}
