/* Any bytes as a perf.data: its records, its mappings and the cutting of its trace. */
#include <sys/mman.h>

#include "common/file.h"
#include "etm/split_windows.h"
#include "formats/perf_file.h"
#include "profile/address_spaces.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_record(int fd, struct perf_file *file, struct address_spaces *spaces,
			const struct perf_record *record)
{
	struct code_mapping mapping;
	struct perf_section trace;

	if (perf_record_mapping(record, &mapping)) {
		address_spaces_map(spaces, &mapping, record->time_ns);
		address_spaces_locate(spaces, &(struct locate){ mapping.start, mapping.pid },
				      (struct interval){ 0, NEVER });
	}
	if (perf_file_find_trace(file, record, &trace) && trace.size &&
	    !split_first_window(fd, trace))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(cleanup_close) int fd = memfd_create("input", 0);
	struct perf_record record;
	struct address_spaces *spaces;
	struct perf_file *file;
	char error[256];

	if (file_write_all(fd, data, size) < 0 ||
	    perf_file_open(fd, &file, error, sizeof(error)) < 0)
		return 0;
	spaces = address_spaces_new();
	while (perf_file_next(file, &record))
		read_record(fd, file, spaces, &record);
	address_spaces_free(spaces);
	perf_file_free(file);
	return 0;
}
