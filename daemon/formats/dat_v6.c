/* Version 6 has its parts one after another. See trace-cmd.dat.v6(5). */
#include "formats/dat_parts.h"

static bool read_instance(struct dat *dat, struct bytes *from, uint32_t cpus)
{
	if (strcmp(bytes_string(from), "flyrecord") != 0)
		return false;
	for (uint32_t cpu = 0; cpu < cpus && !from->cut && !dat->error; cpu++) {
		struct dat_stream stream = { .cpu = cpu, .offset = bytes_number(from, 8) };

		stream.left = bytes_number(from, 8);
		dat_add_stream(dat, stream);
	}
	dat->instance_count++;
	return !from->cut;
}

/* Returns true if a clock's name follows the CPUs. */
static bool read_options(struct dat *dat, struct bytes *from, uint32_t cpus)
{
	bool has_clock = false;

	for (unsigned int id; !dat->error && (id = bytes_number(from, 2)) != OPTION_DONE;) {
		struct bytes option = bytes_counted(from, 4);

		has_clock |= id == OPTION_TRACECLOCK;
		dat_read_common_option(dat, id, option);
		if (id == OPTION_BUFFER && dat->instance_count < DAT_STREAM_LIMIT) {
			struct bytes instance = bytes_from(dat->file, bytes_number(&option, 8));

			dat->damaged |= !read_instance(dat, &instance, cpus);
		}
	}
	return has_clock;
}

void dat_read_v6(struct dat *dat, struct bytes from)
{
	bool has_clock = false;
	struct bytes ahead;
	uint32_t cpus;

	dat_read_headers(dat, &from);
	dat_read_system(dat, &from, "ftrace");
	dat_read_formats(dat, &from);
	bytes_counted(&from, 4); /* kallsyms */
	bytes_counted(&from, 4); /* printk formats */
	dat_read_tasks(dat, &from);
	cpus = bytes_number(&from, 4);
	cpus = MIN(cpus, CPU_LIMIT + 1);

	ahead = from;
	if (!strcmp(bytes_string(&ahead), "options  ")) {
		from = ahead;
		has_clock = read_options(dat, &from, cpus);
	}
	if (!read_instance(dat, &from, cpus))
		dat_refuse(dat, from.cut ?
					DAT_CUT :
					"it holds no raw events; give us `trace-cmd report` of it");
	if (has_clock)
		dat_note_clock(dat, bytes_counted(&from, 8));
}
