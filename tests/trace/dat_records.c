/*
 * dat_records ours|library FILE: prints the CPU, time and bytes of every record in a
 * trace.dat, as our reader or libtracecmd finds them. With a third word it only counts.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <trace-cmd.h>

#include "common/hash.h"
#include "formats/dat.h"

struct listing {
	bool quiet;
	uint64_t count;
};

static void list(struct listing *listing, unsigned int cpu, uint64_t time_ns, const void *record,
		 size_t size)
{
	listing->count++;
	if (!listing->quiet)
		printf("%u %" PRIu64 " %zu %" PRIx64 "\n", cpu, time_ns, size,
		       hash_bytes(record, size));
}

static void skip_format(void *owner, const char *system, const char *text, size_t length)
{
}

static void skip_task(void *owner, uint32_t pid, const char *comm, size_t length)
{
}

static int by_ours(const char *path, struct listing *listing)
{
	CLEANUP(cleanup_close) int fd = open(path, O_RDONLY);
	CLEANUP(dat_close) struct dat dat = {};

	if (dat_open(&dat, fd, &(struct dat_listener){ NULL, skip_format, skip_task }))
		return 1;
	for (struct dat_stream *stream = dat.streams; stream < dat.streams + dat.stream_count;
	     stream++)
		while (dat_next(&dat, stream))
			list(listing, stream->cpu, dat_time_ns(&dat, stream), stream->cursor.record,
			     stream->cursor.record_bytes);
	return dat.damaged;
}

static int by_library(const char *path, struct listing *listing)
{
	struct tracecmd_input *input = tracecmd_open(path, TRACECMD_FL_LOAD_NO_PLUGINS);
	struct tep_record *record;

	if (!input)
		return 1;
	for (int cpu = 0; cpu < tep_get_cpus(tracecmd_get_tep(input)); cpu++) {
		for (; (record = tracecmd_read_data(input, cpu)); tracecmd_free_record(record))
			list(listing, cpu, record->ts, record->data, record->size);
	}
	tracecmd_close(input);
	return 0;
}

int main(int argc, char **argv)
{
	struct listing listing = { argc > 3 };
	int status;

	if (argc < 3)
		return 2;
	status = (strcmp(argv[1], "ours") ? by_library : by_ours)(argv[2], &listing);
	printf("%" PRIu64 " records\n", listing.count);
	return status;
}
