/* The item "el2": on each online CPU, a counter of the cycles spent at EL2. */
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/clock.h"
#include "programs/opener/ops.h"

/* Without VHE, what is neither user nor kernel is the hypervisor. */
static int open_counter(int cpu, bool el2_alone)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.exclude_user = el2_alone,
		.exclude_kernel = el2_alone,
	};
	long fd = syscall(SYS_perf_event_open, &attributes, cpu < 0 ? 0 : -1, cpu, -1,
			  PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : (int)fd;
}

/* Our own cycles, over a few milliseconds of spinning. */
static uint64_t measure_khz(void)
{
	CLEANUP(cleanup_close) int fd = open_counter(-1, false);
	uint64_t until_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + 20 * NS_PER_MS;
	struct {
		uint64_t cycles, enabled_ns, running_ns;
	} count;

	while (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns)
		continue;
	if (read(fd, &count, sizeof(count)) != sizeof(count) || !count.running_ns)
		return 0;
	return count.cycles * NS_PER_MS / count.running_ns;
}

static int serve(struct op_request *op)
{
	struct opener_el2_answer *answer = op->answer;
	long cpus = MIN(sysconf(_SC_NPROCESSORS_CONF), CPU_LIMIT);
	int error = -ENODEV;

	for (int cpu = 0; cpu < cpus; cpu++) {
		int fd = open_counter(cpu, true);

		if (fd < 0) {
			error = fd;
			continue;
		}
		answer->cpus[op->fd_count] = cpu;
		op_give(op, fd);
	}
	if (!op->fd_count)
		return op_fail(op, error == -ENOENT ? -ENODEV : error, "no cycle counter opens: %s",
			       strerror(-error));
	answer->measured_khz = measure_khz();
	op->answer_bytes = sizeof(*answer);
	return 0;
}

const struct opener_op el2_op = { "el2", 0, serve };
