/* The pages of one CPU in a trace.dat, packed or not. */
#include <errno.h>
#include <sys/mman.h>

#include "core/memory.h"
#include "formats/dat_parts.h"

/* The mapping is let go after this much, so that a large file does not stay resident. */
#define RESIDENT_BYTES (2U << 20)

static const struct bytes nothing = { "", 0, true };

void dat_room_release(struct dat *dat, struct dat_room *room)
{
	dat->room_bytes -= room->size;
	free(room->bytes);
	*room = (struct dat_room){};
}

static bool make_room(struct dat *dat, struct dat_room *room, size_t size)
{
	if (size <= room->size)
		return true;
	dat_room_release(dat, room);
	if (size > UNPACK_BLOCK_LIMIT_BYTES)
		dat_refuse(dat, UNPACK_TOO_LARGE);
	else if (dat->room_bytes + size > DAT_ROOM_LIMIT_BYTES)
		dat_refuse(dat,
			   "its CPUs' compressed blocks together are past the limit of 256 MiB; "
			   "record it uncompressed");
	if (dat->error)
		return false;
	*room = (struct dat_room){ memory_new(1, size), size };
	dat->room_bytes += size;
	return true;
}

struct bytes dat_unpack(struct dat *dat, struct bytes *from, struct dat_room *room)
{
	size_t packed_bytes = bytes_number(from, 4);
	size_t size = bytes_number(from, 4);
	struct bytes packed = bytes_take(from, packed_bytes);
	ssize_t got;

	if (from->cut || !size || !make_room(dat, room, size))
		return nothing;
	got = unpack_block(&dat->unpacker, dat->packing, packed, room->bytes, size);
	if (got == -EFBIG)
		dat_refuse(dat, UNPACK_BOMB);
	return got == (ssize_t)size ? (struct bytes){ room->bytes, size } : nothing;
}

static void note_read(struct dat *dat, size_t used_bytes)
{
	dat->read_bytes += used_bytes;
	if (dat->read_bytes > dat->file.left)
		dat_refuse(dat, "it gives several CPUs the same data; copy or record it again");
	if (dat->read_bytes - dat->dropped_bytes < RESIDENT_BYTES)
		return;
	dat->dropped_bytes = dat->read_bytes;
	madvise((void *)dat->file.at, dat->file.left, MADV_DONTNEED);
}

static struct bytes next_packed(struct dat *dat, struct dat_stream *stream, struct bytes *from)
{
	if (!stream->begun)
		stream->left = bytes_number(from, 4);
	stream->begun = true;
	if (!stream->left)
		return (struct bytes){ "", 0, from->cut };
	stream->left--;
	return dat_unpack(dat, from, &stream->piece);
}

static struct bytes next_plain(struct dat_stream *stream, struct bytes *from)
{
	size_t size = MIN(MIN(stream->left, stream->layout.page_bytes), from->left);

	stream->left -= size;
	return size ? bytes_take(from, size) : nothing;
}

static bool next_pages(struct dat *dat, struct dat_stream *stream)
{
	struct bytes from = bytes_from(dat->file, stream->offset);
	size_t before = from.left;

	if (!stream->left || dat->error)
		return false;
	stream->pages =
		stream->packed ? next_packed(dat, stream, &from) : next_plain(stream, &from);
	stream->offset += before - from.left;
	if (!from.cut)
		note_read(dat, before - from.left);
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
