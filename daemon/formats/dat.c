#include "formats/dat.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "core/memory.h"
#include "formats/dat_parts.h"

#define MAGIC "\x17\x08\x44tracing"
#define MAGIC_BYTES (sizeof(MAGIC) - 1)

bool dat_matches(const char *head, size_t length)
{
	return length >= MAGIC_BYTES && !memcmp(head, MAGIC, MAGIC_BYTES);
}

static void read_file(struct dat *dat)
{
	struct bytes from = bytes_from(dat->file, MAGIC_BYTES);
	const char *version = bytes_string(&from);
	bool big_endian = bytes_number(&from, 1);

	bytes_take(&from, 5); /* the sizes of a long and a page: header_page has both */
	if (from.cut)
		dat_refuse(dat, DAT_CUT);
	else if (big_endian)
		dat_refuse(dat,
			   "it is from a big-endian machine; give us `trace-cmd report` of it");
	else if (!strcmp(version, "6"))
		dat_read_v6(dat, from);
	else if (!strcmp(version, "7"))
		dat_read_v7(dat, from);
	else
		dat_refuse(dat,
			   "its version is not 6 or 7; use `trace-cmd convert --file-version 7`");
	if (dat->counts_cycles && !dat->tsc_multiplier)
		dat_refuse(
			dat,
			"its clock does not count nanoseconds; record with `-C boot` or `-C mono`");
}

bool dat_read_tracing_data(struct bytes data, const struct dat_listener *listener)
{
	struct dat dat = { .listener = *listener };
	struct bytes from = bytes_from(data, MAGIC_BYTES);

	bytes_string(&from);
	if (!dat_matches(data.at, data.left) || bytes_number(&from, 1))
		return false;
	bytes_take(&from, 5);
	dat_read_headers(&dat, &from);
	dat_read_system(&dat, &from, "ftrace");
	dat_read_formats(&dat, &from);
	return !from.cut;
}

int dat_open(struct dat *dat, int fd, const struct dat_listener *listener)
{
	struct stat status;
	void *map;

	*dat = (struct dat){ .listener = *listener };
	if (fstat(fd, &status) < 0 ||
	    (map = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)) == MAP_FAILED) {
		dat->error = "it cannot be mapped into memory; copy it to a local disk";
		return -EIO;
	}
	dat->file = (struct bytes){ map, status.st_size };
	dat->streams = memory_reserve(DAT_STREAM_LIMIT * sizeof(*dat->streams));
	read_file(dat);

	/* An instance of version 7 may have pages of its own size. */
	for (size_t i = 0; i < dat->stream_count; i++) {
		struct page_layout *layout = &dat->streams[i].layout;

		layout->data_offset = dat->layout.data_offset;
		if (layout->page_bytes <= layout->data_offset)
			layout->page_bytes = dat->layout.page_bytes;
	}
	return dat->error ? -EBADMSG : 0;
}

void dat_close(struct dat *dat)
{
	if (!dat->streams)
		return;
	for (size_t i = 0; i < dat->stream_count; i++)
		dat_room_release(dat, &dat->streams[i].piece);
	memory_release(dat->streams, DAT_STREAM_LIMIT * sizeof(*dat->streams));
	munmap((void *)dat->file.at, dat->file.left);
	unpacker_release(&dat->unpacker);
	dat->streams = NULL;
}
