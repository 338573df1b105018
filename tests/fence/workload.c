#include "workload.h"

#include <drm.h>
#include <err.h>
#include <fcntl.h>
#include <linux/sync_file.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

/* sw_sync is for tests, so the kernel exports no header for it. */
struct sw_sync_fence {
	uint32_t value;
	char name[32];
	int32_t fence;
};

#define SW_SYNC_CREATE_FENCE _IOWR('W', 0, struct sw_sync_fence)
#define SW_SYNC_INCREMENT _IOW('W', 1, uint32_t)

long must(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

void refuse_outside_guest(void)
{
	if (access("/etc/hyptraced-test-guest", F_OK) != 0)
		errx(1, "this runs only in the test guest");
}

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };
}

void sleep_ms(long milliseconds)
{
	struct timespec time = timespec_of(milliseconds * NS_PER_MS);

	nanosleep(&time, NULL);
}

void set_name(const char *name)
{
	must(prctl(PR_SET_NAME, name), "prctl");
}

void poll_readable(int fd)
{
	must(poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1), "poll");
}

int open_drm(const char *driver, const char *node)
{
	for (int minor = 0; minor < 136; minor++) {
		char path[32], name[32] = "";
		struct drm_version version = { .name = name, .name_len = sizeof(name) - 1 };
		int fd;

		snprintf(path, sizeof(path), "/dev/dri/%s%d", node, minor);
		fd = open(path, O_RDWR | O_CLOEXEC);
		if (fd < 0)
			continue;
		if (ioctl(fd, DRM_IOCTL_VERSION, &version) == 0 && strcmp(name, driver) == 0)
			return fd;
		close(fd);
	}
	errx(1, "no %s of %s: modprobe it first", node, driver);
}

int timeline_open(const char *name)
{
	char own[16];
	int fd;

	must(prctl(PR_GET_NAME, own), "prctl");
	set_name(name);
	fd = (int)must(open("/sys/kernel/debug/sync/sw_sync", O_RDWR), "sw_sync in debugfs");
	set_name(own);
	return fd;
}

int timeline_fence(int timeline, uint32_t point)
{
	struct sw_sync_fence fence = { .value = point };

	MUST_IOCTL(timeline, SW_SYNC_CREATE_FENCE, &fence);
	return fence.fence;
}

void timeline_advance(int timeline)
{
	MUST_IOCTL(timeline, SW_SYNC_INCREMENT, &(uint32_t){ 1 });
}

int merge_fences(int first, int second)
{
	struct sync_merge_data merge = { .fd2 = second };

	MUST_IOCTL(first, SYNC_IOC_MERGE, &merge);
	close(first);
	close(second);
	return merge.fence;
}

static void interrupt(int number)
{
	(void)number;
}

/* SIGUSR1 cuts a delay short. */
static void obey(int orders, int timeline)
{
	long milliseconds;

	signal(SIGUSR1, interrupt);
	while (read(orders, &milliseconds, sizeof(milliseconds)) > 0) {
		sleep_ms(milliseconds);
		timeline_advance(timeline);
	}
	_exit(0);
}

struct signaller signaller_start(const char *name)
{
	struct signaller signaller = { .timeline = timeline_open(name) };
	int ends[2];
	char ready;
	int back[2];

	must(pipe(ends), "pipe");
	must(pipe(back), "pipe");
	signaller.pid = (pid_t)must(fork(), "fork");
	if (!signaller.pid) {
		set_name(name);
		must(prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
		close(ends[1]);
		close(back[1]);
		obey(ends[0], signaller.timeline);
	}
	close(ends[0]);
	close(back[1]);
	must(read(back[0], &ready, 1), "read");
	close(back[0]);
	signaller.orders = ends[1];
	return signaller;
}

int signaller_next_fence(struct signaller *signaller)
{
	return timeline_fence(signaller->timeline, ++signaller->point);
}

void signaller_signal_in(const struct signaller *signaller, long milliseconds)
{
	must(write(signaller->orders, &milliseconds, sizeof(milliseconds)), "write");
}
