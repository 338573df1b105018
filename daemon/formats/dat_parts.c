#include "formats/dat_parts.h"

#include "common/text.h"
#include "kernel/pattern.h"

void dat_read_headers(struct dat *dat, struct bytes *from)
{
	char text[1024];
	struct bytes page;

	bytes_string(from);
	page = bytes_counted(from, 8);
	text_copy(text, sizeof(text), page.at, page.left);
	if (!page_layout_parse(text, &dat->layout))
		dat_refuse(dat, DAT_CUT);
	bytes_string(from);
	bytes_counted(from, 8);
}

void dat_read_system(struct dat *dat, struct bytes *from, const char *system)
{
	for (uint32_t count = bytes_number(from, 4); count && !from->cut; count--) {
		struct bytes format = bytes_counted(from, 8);

		if (!format.cut)
			dat->listener.format(dat->listener.owner, system, format.at, format.left);
	}
}

void dat_read_formats(struct dat *dat, struct bytes *from)
{
	for (uint32_t count = bytes_number(from, 4); count && !from->cut; count--)
		dat_read_system(dat, from, bytes_string(from));
}

/* Lines of "PID COMM". */
void dat_read_tasks(struct dat *dat, struct bytes *from)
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

void dat_note_clock(struct dat *dat, struct bytes clock)
{
	char text[256];
	const char *name;

	text_copy(text, sizeof(text), clock.at, clock.left);
	name = strchr(text, '[');
	name = name ? name + 1 : text;
	dat->counts_cycles |= scan_word(&name, "x86-tsc") || scan_word(&name, "counter") ||
			      scan_word(&name, "uptime") || scan_word(&name, "ppc-tb") ||
			      scan_word(&name, "s390-tod");
}

void dat_add_stream(struct dat *dat, struct dat_stream stream)
{
	if (!stream.left)
		return;
	if (stream.cpu >= CPU_LIMIT || dat->stream_count == DAT_STREAM_LIMIT) {
		dat_refuse(
			dat,
			"it claims more CPUs than the limit of 4096, or 8192 over all instances; "
			"record fewer with `trace-cmd record -M`");
		return;
	}
	stream.instance = dat->instance_count;
	dat->streams[dat->stream_count++] = stream;
}

void dat_read_common_option(struct dat *dat, unsigned int id, struct bytes option)
{
	if (id == OPTION_CPUSTAT) {
		read_statistics(dat, option);
	} else if (id == OPTION_TSC2NSEC && option.left == 16) {
		dat->tsc_multiplier = bytes_number(&option, 4);
		dat->tsc_shift = bytes_number(&option, 4) & 63;
	}
}
