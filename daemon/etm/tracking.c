#include "etm/tracking.h"

static void on_mapping(struct address_spaces *spaces, const struct perf_file *file,
		       const struct perf_record *record)
{
	struct code_mapping mapping;
	bool kernel;

	if (!perf_record_mapping(record, &mapping))
		return;
	kernel = strncmp(mapping.path, KERNEL_IMAGE, strlen(KERNEL_IMAGE)) == 0;
	if (!mapping.build_id.size)
		mapping.build_id = perf_file_build_id(file, kernel ? KERNEL_IMAGE : mapping.path);
	if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
		mapping.pid = PERF_NONE;
	address_spaces_map(spaces, &mapping, record->time_ns);
}

static void on_name(struct address_spaces *spaces, const struct perf_record *record)
{
	uint32_t pid = perf_record_u32(record, 0);

	address_spaces_name(spaces, pid, perf_record_u32(record, 1), perf_record_text(record, 8));
	if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
		address_spaces_exec(spaces, pid, record->time_ns);
}

static void on_fork(struct address_spaces *spaces, const struct perf_record *record)
{
	uint32_t pid = perf_record_u32(record, 0);

	/* perf marks the forks that it makes up for running processes, which inherit nothing. */
	address_spaces_fork(spaces, pid, perf_record_u32(record, 2),
			    record->misc & PERF_RECORD_MISC_FORK_EXEC ? pid :
									perf_record_u32(record, 1));
}

bool tracking_add(struct address_spaces *spaces, const struct perf_file *file,
		  const struct perf_record *record)
{
	if (record->time_ns)
		address_spaces_add_thread(spaces, record->pid, record->tid);
	if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
		on_mapping(spaces, file, record);
	else if (record->type == PERF_RECORD_COMM)
		on_name(spaces, record);
	else if (record->type == PERF_RECORD_FORK)
		on_fork(spaces, record);
	else
		return false;
	return true;
}
