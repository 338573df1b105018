/* The headers, sections and options of a trace.dat. See trace-cmd.dat.v6(5) and .v7(5). */
#include "trace/dat.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/memory.h"
#include "base/text.h"
#include "trace/pattern.h"

#define MAGIC "\x17\x08\x44tracing"
#define MAGIC_BYTES (sizeof(MAGIC) - 1)
#define SECTION_PACKED 1
/* Option sections form a chain, which a damaged file could close into a ring. */
#define OPTION_SECTION_LIMIT 256

#define CUT "it is cut short or damaged before its events; copy or record it again"

enum option {
	OPTION_DONE = 0,
	OPTION_CPUSTAT = 2,
	OPTION_BUFFER = 3,
	OPTION_TRACECLOCK = 4,
	OPTION_TSC2NSEC = 14,
	OPTION_HEADER_INFO = 16,
	OPTION_EVENT_FORMATS = 18,
	OPTION_CMDLINES = 21,
};

bool dat_matches(const char *head, size_t length)
{
	return length >= MAGIC_BYTES && !memcmp(head, MAGIC, MAGIC_BYTES);
}

static void fail(struct dat *dat, const char *error)
{
	if (!dat->error)
		dat->error = error;
}

static void read_headers(struct dat *dat, struct bytes *from)
{
	char text[1024];
	struct bytes page;

	bytes_string(from);
	page = bytes_counted(from, 8);
	text_copy(text, sizeof(text), page.at, page.left);
	if (!page_layout_parse(text, &dat->layout))
		fail(dat, CUT);
	bytes_string(from);
	bytes_counted(from, 8);
}

static void read_system(struct dat *dat, struct bytes *from, const char *system)
{
	for (uint32_t count = bytes_number(from, 4); count && !from->cut; count--) {
		struct bytes format = bytes_counted(from, 8);

		if (!format.cut)
			dat->listener.format(dat->listener.owner, system, format.at, format.left);
	}
}

static void read_formats(struct dat *dat, struct bytes *from)
{
	for (uint32_t count = bytes_number(from, 4); count && !from->cut; count--)
		read_system(dat, from, bytes_string(from));
}

/* Lines of "PID COMM". */
static void read_tasks(struct dat *dat, struct bytes *from)
{
	struct bytes lines = bytes_counted(from, 8);

	for (const char *end; (end = memchr(lines.at, '\n', lines.left));) {
		const char *at = bytes_take(&lines, end + 1 - lines.at).at;
		uint64_t pid;

		if (scan_decimal(&at, &pid) && *at++ == ' ')
			dat->listener.task(dat->listener.owner, pid, at, end - at);
	}
}

static uint64_t statistic(const char *text, const char *name)
{
	const char *at = strstr(text, name);
	uint64_t number = 0;

	if (at && scan_word(&at, name))
		scan_decimal(&at, &number);
	return number;
}

static void read_statistics(struct dat *dat, struct bytes option)
{
	char text[1024];

	text_copy(text, sizeof(text), option.at, option.left);
	dat->events_read += statistic(text, "\nread events: ");
	dat->events_missed += statistic(text, "\noverrun: ") +
			      statistic(text, "\ncommit overrun: ") +
			      statistic(text, "\ndropped events: ");
}

/* @clock is one name, or the kernel's list with the chosen one in brackets. */
static void note_clock(struct dat *dat, struct bytes clock)
{
	char text[256];
	const char *name;

	text_copy(text, sizeof(text), clock.at, clock.left);
	name = strchr(text, '[');
	name = name ? name + 1 : text;
	dat->counts_cycles |= scan_word(&name, "x86-tsc") || scan_word(&name, "counter") ||
			      scan_word(&name, "uptime");
}

static void add_stream(struct dat *dat, struct dat_stream stream)
{
	if (!stream.left)
		return;
	if (stream.cpu >= CPU_LIMIT || dat->stream_count == DAT_STREAM_LIMIT) {
		fail(dat, "it claims more CPUs than the limit of 4096, or 8192 over all instances");
		return;
	}
	stream.instance = dat->instance_count;
	dat->streams[dat->stream_count++] = stream;
}

/* Both versions have these. Unknown options, and known numbers of a wrong size, are foreign. */
static void read_common_option(struct dat *dat, unsigned int id, struct bytes option)
{
	if (id == OPTION_CPUSTAT) {
		read_statistics(dat, option);
	} else if (id == OPTION_TSC2NSEC && option.left == 16) {
		dat->tsc_multiplier = bytes_number(&option, 4);
		dat->tsc_shift = bytes_number(&option, 4) & 63;
	}
}

static bool read_v6_instance(struct dat *dat, struct bytes *from, uint32_t cpus)
{
	if (strcmp(bytes_string(from), "flyrecord") != 0)
		return false;
	for (uint32_t cpu = 0; cpu < cpus && !from->cut && !dat->error; cpu++) {
		struct dat_stream stream = { .cpu = cpu, .offset = bytes_number(from, 8) };

		stream.left = bytes_number(from, 8);
		add_stream(dat, stream);
	}
	dat->instance_count++;
	return !from->cut;
}

/* Returns true if a clock's name follows the CPUs. */
static bool read_v6_options(struct dat *dat, struct bytes *from, uint32_t cpus)
{
	bool has_clock = false;

	for (unsigned int id; !dat->error && (id = bytes_number(from, 2)) != OPTION_DONE;) {
		struct bytes option = bytes_counted(from, 4);

		has_clock |= id == OPTION_TRACECLOCK;
		read_common_option(dat, id, option);
		if (id == OPTION_BUFFER && dat->instance_count < DAT_STREAM_LIMIT) {
			struct bytes instance = bytes_from(dat->file, bytes_number(&option, 8));

			dat->damaged |= !read_v6_instance(dat, &instance, cpus);
		}
	}
	return has_clock;
}

static void read_v6(struct dat *dat, struct bytes from)
{
	bool has_clock = false;
	struct bytes ahead;
	uint32_t cpus;

	read_headers(dat, &from);
	read_system(dat, &from, "ftrace");
	read_formats(dat, &from);
	bytes_counted(&from, 4); /* kallsyms */
	bytes_counted(&from, 4); /* printk formats */
	read_tasks(dat, &from);
	cpus = bytes_number(&from, 4);
	cpus = MIN(cpus, CPU_LIMIT + 1);

	ahead = from;
	if (!strcmp(bytes_string(&ahead), "options  ")) {
		from = ahead;
		has_clock = read_v6_options(dat, &from, cpus);
	}
	if (!read_v6_instance(dat, &from, cpus))
		fail(dat,
		     from.cut ? CUT : "it holds no raw events; give us `trace-cmd report` of it");
	if (has_clock)
		note_clock(dat, bytes_counted(&from, 8));
}

struct section {
	struct bytes bytes;
	char *room;
	size_t room_bytes;
};

static void section_free(struct section *section)
{
	free(section->room);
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
	section->bytes = section_is_packed(dat, offset) ?
				 dat_unpack(dat, &from, &section->room, &section->room_bytes) :
				 from;
	return !section->bytes.cut;
}

static void read_v7_instance(struct dat *dat, struct bytes option)
{
	struct dat_stream stream = { .packed = section_is_packed(dat, bytes_number(&option, 8)) };
	const char *clock;

	bytes_string(&option);
	clock = bytes_string(&option);
	note_clock(dat, (struct bytes){ clock, strlen(clock) });
	stream.layout.page_bytes = bytes_number(&option, 4);
	for (uint32_t count = bytes_number(&option, 4); count && !option.cut; count--) {
		stream.cpu = bytes_number(&option, 4);
		stream.offset = bytes_number(&option, 8);
		stream.left = bytes_number(&option, 8);
		add_stream(dat, stream);
	}
	dat->instance_count++;
}

/* @done has a bit for each kind of section that has been read: once is enough. */
static void read_v7_section(struct dat *dat, unsigned int id, struct bytes option, uint32_t *done)
{
	CLEANUP(section_free) struct section section = {};

	if (option.left != 8 || *done >> id & 1)
		return;
	*done |= 1U << id;
	if (!section_open(dat, &section, id, bytes_number(&option, 8)))
		dat->damaged = true;
	else if (id == OPTION_HEADER_INFO)
		read_headers(dat, &section.bytes);
	else if (id == OPTION_EVENT_FORMATS)
		read_formats(dat, &section.bytes);
	else
		read_tasks(dat, &section.bytes);
}

/* Returns the offset of the next section of options, or 0. */
static uint64_t read_v7_options(struct dat *dat, uint64_t offset, uint32_t *done)
{
	CLEANUP(section_free) struct section section = {};
	bool opened = section_open(dat, &section, OPTION_DONE, offset);

	while (opened && section.bytes.left) {
		unsigned int id = bytes_number(&section.bytes, 2);
		struct bytes option = bytes_counted(&section.bytes, 4);

		if (id == OPTION_DONE)
			return bytes_number(&option, 8);
		read_common_option(dat, id, option);
		if (id == OPTION_BUFFER)
			read_v7_instance(dat, option);
		if (id == OPTION_HEADER_INFO || id == OPTION_EVENT_FORMATS || id == OPTION_CMDLINES)
			read_v7_section(dat, id, option, done);
	}
	dat->damaged = true;
	return 0;
}

static void read_v7(struct dat *dat, struct bytes from)
{
	const char *packing = bytes_string(&from);
	uint64_t offset;
	uint32_t done = 0;

	bytes_string(&from);
	offset = bytes_number(&from, 8);
	if (!strcmp(packing, "zstd"))
		dat->packing = DAT_ZSTD;
	else if (!strcmp(packing, "zlib"))
		dat->packing = DAT_ZLIB;
	else if (strcmp(packing, "none") != 0 && !from.cut)
		fail(dat, "its compression is unknown; use `trace-cmd convert --compression none`");

	for (size_t i = 0; offset && i < OPTION_SECTION_LIMIT && !dat->error; i++) {
		uint64_t next = read_v7_options(dat, offset, &done);

		offset = next > offset ? next : 0;
	}
	if (!dat->layout.page_bytes || !dat->instance_count)
		fail(dat, "it is cut short or damaged, and version 7 keeps its index at the end; "
			  "copy or record it again");
}

static void read_file(struct dat *dat)
{
	struct bytes from = bytes_from(dat->file, MAGIC_BYTES);
	const char *version = bytes_string(&from);
	bool big_endian = bytes_number(&from, 1);

	bytes_take(&from, 5); /* the sizes of a long and a page: header_page has both */
	if (from.cut)
		fail(dat, CUT);
	else if (big_endian)
		fail(dat, "it is from a big-endian machine; give us `trace-cmd report` of it");
	else if (!strcmp(version, "6"))
		read_v6(dat, from);
	else if (!strcmp(version, "7"))
		read_v7(dat, from);
	else
		fail(dat, "its version is not 6 or 7; use `trace-cmd convert --file-version 7`");
	if (dat->counts_cycles && !dat->tsc_multiplier)
		fail(dat,
		     "its clock does not count nanoseconds; record with `-C boot` or `-C mono`");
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
		free(dat->streams[i].piece);
	memory_release(dat->streams, DAT_STREAM_LIMIT * sizeof(*dat->streams));
	munmap((void *)dat->file.at, dat->file.left);
	ZSTD_freeDCtx(dat->unpacker);
	dat->streams = NULL;
}
