/* hold_etm: takes CoreSight as `perf record -e cs_etm// COMMAND` does, and keeps it. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	struct perf_event_attr attr = { .size = sizeof(attr), .disabled = 1 };
	FILE *file = NULL;
	char type[16];

	if (access("/etc/hyptraced-test-guest", F_OK) == 0)
		file = fopen("/sys/bus/event_source/devices/cs_etm/type", "re");
	if (!file || !fgets(type, sizeof(type), file)) {
		fputs("hold_etm runs only in the test guest, with CoreSight loaded\n", stderr);
		exit(EXIT_FAILURE);
	}
	attr.type = strtoul(type, NULL, 10);
	while (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0)
		usleep(20000);
	pause();
	exit(EXIT_SUCCESS);
}
