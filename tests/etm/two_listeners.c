/*
 * two_listeners [always]: maps a file while two perf events listen, and prints what the record of
 * the second says it holds: "inode" or "build id". That one is a `perf record` of one task, which
 * asked for inodes. The first is on the CPU, and asks for build ids if the opener would.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "etm/machine.h"

static const struct perf_event_header *listen_for_mappings(pid_t pid, bool build_id)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_DUMMY,
					.mmap = true,
					.mmap2 = true,
					.build_id = build_id };
	int fd = syscall(SYS_perf_event_open, &attr, pid, 0, -1, 0);
	char *ring = mmap(NULL, 9UL * getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (ring == MAP_FAILED)
		err(1, "cannot listen");
	return (const void *)(ring + getpagesize());
}

int main(int argc, char **argv)
{
	const struct perf_event_header *record;
	cpu_set_t first = { { 1 } };

	if (access("/etc/hyptraced-test-guest", F_OK) < 0)
		errx(1, "runs only in the test guest");
	if (sched_setaffinity(0, sizeof(first), &first) < 0)
		err(1, "cannot move to CPU 0");
	listen_for_mappings(-1, argc > 1 || kernel_gives_build_ids(machine_name().release));
	record = listen_for_mappings(0, false);
	if (mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY), 0) ==
		    MAP_FAILED ||
	    record->type != PERF_RECORD_MMAP2)
		errx(1, "no mapping was recorded");
	puts(record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID ? "build id" : "inode");
	return 0;
}
