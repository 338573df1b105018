/* The item "el2": on each online CPU, a counter of the cycles spent at EL2. */
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>

#include "programs/opener/menu.h"

/* Without VHE, what is neither user nor kernel is the hypervisor. */
static int open_counter(int cpu)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.exclude_user = 1,
		.exclude_kernel = 1,
	};
	long fd = syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : (int)fd;
}

static int serve(struct order *order)
{
	struct opener_el2_answer *answer = order->answer;
	long cpus = MIN(sysconf(_SC_NPROCESSORS_CONF), CPU_LIMIT);
	int error = -ENODEV;

	for (int cpu = 0; cpu < cpus; cpu++) {
		int fd = open_counter(cpu);

		if (fd < 0) {
			error = fd;
			continue;
		}
		answer->cpus[order->fd_count] = cpu;
		order_give(order, fd);
	}
	if (!order->fd_count)
		return order_fail(order, error, "no cycle counter opens: %s", strerror(-error));
	order->answer_bytes = order->fd_count * sizeof(answer->cpus[0]);
	return 0;
}

const struct menu_item el2_item = { "el2", 0, serve };
