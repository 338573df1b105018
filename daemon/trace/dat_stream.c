/* The pages of one CPU in a trace.dat, packed or not. */
#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>

#include "trace/dat.h"

/* The mapping is let go after this much, so that a large file does not stay resident. */
#define RESIDENT_BYTES (2U << 20)

static bool unpack(struct dat *dat, struct bytes packed, char *out, size_t size)
{
	uLongf got = size;

	if (dat->packing == DAT_ZLIB)
		return uncompress((Bytef *)out, &got, (const Bytef *)packed.at, packed.left) ==
			       Z_OK &&
		       got == size;
	if (!dat->unpacker)
		dat->unpacker = ZSTD_createDCtx();
	return dat->unpacker &&
	       ZSTD_decompressDCtx(dat->unpacker, out, size, packed.at, packed.left) == size;
}

struct bytes dat_unpack(struct dat *dat, struct bytes *from, char **room, size_t *room_bytes)
{
	const struct bytes nothing = { "", 0, true };
	size_t packed_bytes = bytes_number(from, 4);
	size_t size = bytes_number(from, 4);
	struct bytes packed = bytes_take(from, packed_bytes);

	if (from->cut || !size || size > DAT_UNPACKED_LIMIT_BYTES)
		return nothing;
	if (size > *room_bytes) {
		free(*room);
		*room = malloc(size);
		*room_bytes = *room ? size : 0;
	}
	return *room && unpack(dat, packed, *room, size) ? (struct bytes){ *room, size } : nothing;
}

static void let_go(struct dat *dat, size_t used_bytes)
{
	dat->read_bytes += used_bytes;
	if (dat->read_bytes - dat->dropped_bytes < RESIDENT_BYTES)
		return;
	dat->dropped_bytes = dat->read_bytes;
	madvise((void *)dat->file.at, dat->file.left, MADV_DONTNEED);
}

static struct bytes next_packed(struct dat *dat, struct dat_stream *stream, struct bytes *from)
{
	struct bytes pages;

	if (!stream->begun)
		stream->left = bytes_number(from, 4);
	stream->begun = true;
	if (!stream->left)
		return (struct bytes){ "", 0, from->cut };
	stream->left--;
	dat->pieces_bytes -= stream->piece_bytes;
	pages = dat_unpack(dat, from, &stream->piece, &stream->piece_bytes);
	if (dat->pieces_bytes + stream->piece_bytes > DAT_PIECES_LIMIT_BYTES) {
		free(TAKE_PTR(stream->piece));
		stream->piece_bytes = 0;
		return (struct bytes){ "", 0, true };
	}
	dat->pieces_bytes += stream->piece_bytes;
	return pages;
}

static struct bytes next_plain(struct dat_stream *stream, struct bytes *from)
{
	size_t size = MIN(MIN(stream->left, stream->layout.page_bytes), from->left);

	stream->left -= size;
	return size ? bytes_take(from, size) : (struct bytes){ "", 0, true };
}

static bool next_pages(struct dat *dat, struct dat_stream *stream)
{
	struct bytes from = bytes_from(dat->file, stream->offset);
	size_t before = from.left;

	if (!stream->left)
		return false;
	stream->pages =
		stream->packed ? next_packed(dat, stream, &from) : next_plain(stream, &from);
	stream->offset += before - from.left;
	let_go(dat, before - from.left);
	if (stream->pages.cut) {
		stream->left = 0;
		stream->cursor.damaged = true;
		stream->cursor.lost = UNKNOWN;
	}
	return stream->pages.left;
}

bool dat_turn_page(struct dat *dat, struct dat_stream *stream)
{
	struct bytes page;

	if (!stream->pages.left && !next_pages(dat, stream)) {
		dat->damaged |= stream->cursor.damaged;
		return false;
	}
	page = bytes_take(&stream->pages, MIN(stream->pages.left, stream->layout.page_bytes));
	page_open(&stream->cursor, &stream->layout, page.at, page.left);
	return true;
}
