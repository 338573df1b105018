/* Any bytes as a perf.data: its records, compressed or not, its branch stacks and its trace. */
#include <errno.h>
#include <sys/mman.h>

#include "common/file.h"
#include "etm/branch_stacks.h"
#include "etm/split_windows.h"
#include "formats/perf_file.h"
#include "formats/perf_unpack.h"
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

static void read_trace(int fd, struct perf_file *file)
{
	struct address_spaces *spaces = address_spaces_new();
	struct perf_record record;

	while (perf_file_next(file, &record))
		read_record(fd, file, spaces, &record);
	address_spaces_free(spaces);
}

static void take(void *store, const struct findings *findings, uint64_t time_ns)
{
	struct execution execution = findings_execution(findings);

	store_add_execution(store, &execution);
}

/* Under this root no file is found, so no decoder starts. */
static void read_branch_stacks(struct perf_file *file)
{
	static const struct store_limits limits = { 4, 64, 8, 8, 16384 };
	CLEANUP(store_cleanup) struct profile_store *store = store_new(&limits);
	struct code_finder finder = { image_open_under, "/dev/null", "/dev/null" };

	branch_stacks_read(
		&(struct branch_stack_reader){ { .finder = finder }, store, take, store }, file);
}

static int read_file(int fd)
{
	struct perf_file *file;
	char error[256];
	int result = perf_file_open(fd, &file, error, sizeof(error));

	if (result)
		return result;
	if (perf_file_facts(file)->branch_stacks)
		read_branch_stacks(file);
	else
		read_trace(fd, file);
	perf_file_free(file);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(cleanup_close) int fd = memfd_create("input", 0), plain = -1;

	if (file_write_all(fd, data, size) == 0 && read_file(fd) == -ENOTSUP)
		plain = perf_unpack(fd, &(bool){ false });
	if (plain >= 0)
		read_file(plain);
	return 0;
}
