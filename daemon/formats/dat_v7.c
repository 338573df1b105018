/* Version 7 has its parts in sections, which options point to. See trace-cmd.dat.v7(5). */
#include "formats/dat_parts.h"

#define SECTION_PACKED 1
/* Option sections form a chain, which a damaged file could make endless. */
#define OPTION_SECTION_LIMIT 256

struct section {
	struct dat *dat;
	struct bytes bytes;
	struct dat_room room;
};

static void section_free(struct section *section)
{
	dat_room_release(section->dat, &section->room);
}

static bool section_is_packed(const struct dat *dat, uint64_t offset)
{
	struct bytes from = bytes_from(dat->file, offset);

	bytes_number(&from, 2);
	return bytes_number(&from, 2) & SECTION_PACKED;
}

/* False if the section at @offset is not of this @id, as when a foreign option took its number. */
static bool section_open(struct dat *dat, struct section *section, unsigned int id, uint64_t offset)
{
	struct bytes from = bytes_from(dat->file, offset);

	if (bytes_number(&from, 2) != id)
		return false;
	bytes_take(&from, 6); /* flags and name */
	from = bytes_counted(&from, 8);
	section->bytes =
		section_is_packed(dat, offset) ? dat_unpack(dat, &from, &section->room) : from;
	return !section->bytes.cut;
}

static void read_instance(struct dat *dat, struct bytes option)
{
	struct dat_stream stream = { .packed = section_is_packed(dat, bytes_number(&option, 8)) };
	const char *clock;

	bytes_string(&option);
	clock = bytes_string(&option);
	dat_note_clock(dat, (struct bytes){ clock, strlen(clock) });
	stream.layout.page_bytes = bytes_number(&option, 4);
	for (uint32_t count = bytes_number(&option, 4); count && !option.cut && !dat->error;
	     count--) {
		stream.cpu = bytes_number(&option, 4);
		stream.offset = bytes_number(&option, 8);
		stream.left = bytes_number(&option, 8);
		dat_add_stream(dat, stream);
	}
	dat->instance_count++;
}

/* @done has a bit for each kind of section that has been read: once is enough. */
static void read_section(struct dat *dat, unsigned int id, struct bytes option, uint32_t *done)
{
	CLEANUP(section_free) struct section section = { dat };

	if (option.left != 8 || *done >> id & 1)
		return;
	*done |= 1U << id;
	if (!section_open(dat, &section, id, bytes_number(&option, 8)))
		dat->damaged = true;
	else if (id == OPTION_HEADER_INFO)
		dat_read_headers(dat, &section.bytes);
	else if (id == OPTION_EVENT_FORMATS)
		dat_read_formats(dat, &section.bytes);
	else
		dat_read_tasks(dat, &section.bytes);
}

/* Returns the offset of the next section of options, or 0. */
static uint64_t read_options(struct dat *dat, uint64_t offset, uint32_t *done)
{
	CLEANUP(section_free) struct section section = { dat };
	bool opened = section_open(dat, &section, OPTION_DONE, offset);

	while (opened && section.bytes.left && !dat->error) {
		unsigned int id = bytes_number(&section.bytes, 2);
		struct bytes option = bytes_counted(&section.bytes, 4);

		if (id == OPTION_DONE)
			return bytes_number(&option, 8);
		dat_read_common_option(dat, id, option);
		if (id == OPTION_BUFFER)
			read_instance(dat, option);
		if (id == OPTION_HEADER_INFO || id == OPTION_EVENT_FORMATS || id == OPTION_CMDLINES)
			read_section(dat, id, option, done);
	}
	dat->damaged = true;
	return 0;
}

void dat_read_v7(struct dat *dat, struct bytes from)
{
	const char *packing = bytes_string(&from);
	uint64_t offset;
	uint32_t done = 0;

	bytes_string(&from);
	offset = bytes_number(&from, 8);
	if (!strcmp(packing, "zstd"))
		dat->packing = PACKING_ZSTD;
	else if (!strcmp(packing, "zlib"))
		dat->packing = PACKING_ZLIB;
	else if (strcmp(packing, "none") != 0 && !from.cut)
		dat_refuse(
			dat,
			"its compression is unknown; use `trace-cmd convert --compression none`");

	for (size_t i = 0; offset && i < OPTION_SECTION_LIMIT && !dat->error; i++) {
		uint64_t next = read_options(dat, offset, &done);

		offset = next > offset ? next : 0;
	}
	if (!dat->layout.page_bytes || !dat->instance_count)
		dat_refuse(dat,
			   "it is cut short or damaged, and version 7 keeps its index at the end; "
			   "copy or record it again");
}
