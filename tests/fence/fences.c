/* fences: workloads of sw_sync fences with no display. */
#include <drm.h>
#include <err.h>
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define WAIT_MS 600

/* Kernels have it from 6.6, and Debian 12's headers do not. */
struct syncobj_eventfd {
	uint32_t handle, flags;
	uint64_t point;
	int32_t fd;
	uint32_t pad;
};

#define SYNCOBJ_EVENTFD DRM_IOWR(0xCF, struct syncobj_eventfd)

static void await_file(const char *path)
{
	while (access(path, F_OK) != 0)
		sleep_ms(50);
}

/* "viewer" polls the merged fences of "healthy" and "hung", which signals once @path exists. */
static void stuck(const char *path)
{
	struct signaller healthy = signaller_start("healthy"), hung = signaller_start("hung");
	int fence = signaller_next_fence(&hung);
	pid_t viewer;

	signaller_signal_in(&hung, 0);
	poll_readable(fence);
	fence = merge_fences(signaller_next_fence(&healthy), signaller_next_fence(&hung));
	signaller_signal_in(&healthy, 0);
	viewer = (pid_t)must(fork(), "fork");
	if (!viewer) {
		set_name("viewer");
		poll_readable(fence);
		_exit(0);
	}
	await_file(path);
	signaller_signal_in(&hung, 0);
	must(waitpid(viewer, NULL, 0), "waitpid");
}

/* Each fence is three events: its making, its signal and its end. */
static void storm(const char *count)
{
	int timeline = timeline_open("storm");
	uint32_t fences = strtoul(count, NULL, 10);

	for (uint32_t point = 1; point <= fences; point++) {
		int fence = timeline_fence(timeline, point);

		timeline_advance(timeline);
		close(fence);
	}
}

/* Closing a timeline fails its fences with ENOENT. Nobody waits for them until then. */
static void abandon(const char *milliseconds)
{
	int timeline = timeline_open("abandoned");
	int fence = merge_fences(timeline_fence(timeline, 1),
				 timeline_fence(timeline_open("also abandoned"), 1));

	sleep_ms(strtol(milliseconds, NULL, 10));
	close(timeline);
	close(fence);
}

/* A storm of a size that an emulated CPU can bear: @rate fences in each second, for ever. */
static void paced(const char *rate)
{
	int timeline = timeline_open("storm");
	uint32_t each = strtoul(rate, NULL, 10) / 20 + 1;

	for (uint32_t point = 1;; point++) {
		int fence = timeline_fence(timeline, point);

		timeline_advance(timeline);
		close(fence);
		if (point % each == 0)
			sleep_ms(50);
	}
}

static uint32_t make_syncobj(int drm)
{
	struct drm_syncobj_create create = { 0 };

	MUST_IOCTL(drm, DRM_IOCTL_SYNCOBJ_CREATE, &create);
	return create.handle;
}

/* Point 1 of a timeline syncobj, which is a chain link around @fence. */
static uint32_t chain_around(int drm, int fence)
{
	struct drm_syncobj_handle import = { make_syncobj(drm),
					     DRM_SYNCOBJ_FD_TO_HANDLE_FLAGS_IMPORT_SYNC_FILE,
					     fence };
	struct drm_syncobj_transfer transfer = { .src_handle = import.handle,
						 .dst_handle = make_syncobj(drm),
						 .dst_point = 1 };

	MUST_IOCTL(drm, DRM_IOCTL_SYNCOBJ_FD_TO_HANDLE, &import);
	MUST_IOCTL(drm, DRM_IOCTL_SYNCOBJ_TRANSFER, &transfer);
	return transfer.dst_handle;
}

static void wait_by_syncobj(int drm, int fence)
{
	uint32_t handle = chain_around(drm, fence);
	uint64_t point = 1;
	struct drm_syncobj_timeline_wait wait = { (uintptr_t)&handle, (uintptr_t)&point, INT64_MAX,
						  1 };

	MUST_IOCTL(drm, DRM_IOCTL_SYNCOBJ_TIMELINE_WAIT, &wait);
}

static void wait_by_eventfd(int drm, int fence)
{
	struct syncobj_eventfd request = { chain_around(drm, fence), .point = 1,
					   .fd = eventfd(0, 0) };

	MUST_IOCTL(drm, SYNCOBJ_EVENTFD, &request);
	poll_readable(request.fd);
}

static void wait_by_dma_buf(int drm, int fence)
{
	int vgem = open_drm("vgem", "card");
	struct drm_mode_create_dumb dumb = { .width = 64, .height = 64, .bpp = 32 };
	struct dma_buf_import_sync_file import = { DMA_BUF_SYNC_WRITE, fence };
	struct drm_prime_handle buffer = { .flags = O_RDWR };

	MUST_IOCTL(vgem, DRM_IOCTL_MODE_CREATE_DUMB, &dumb);
	buffer.handle = dumb.handle;
	MUST_IOCTL(vgem, DRM_IOCTL_PRIME_HANDLE_TO_FD, &buffer);
	MUST_IOCTL(buffer.fd, DMA_BUF_IOCTL_IMPORT_SYNC_FILE, &import);
	poll_readable(buffer.fd);
}

static void wait_by_sync_file(int drm, int fence)
{
	poll_readable(fence);
}

static const struct kind {
	const char *name;
	void (*wait)(int drm, int fence);
} kinds[] = {
	{ "by-sync-file", wait_by_sync_file },
	{ "by-dma-buf", wait_by_dma_buf },
	{ "by-syncobj", wait_by_syncobj },
	{ "by-eventfd", wait_by_eventfd },
};

/* One wait of each kind that fires no event, under its own name, for "producer". */
static void waits(const char *driver)
{
	struct signaller producer = signaller_start("producer");
	int drm = open_drm(driver, "renderD");

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		int fence = signaller_next_fence(&producer);

		set_name(kinds[i].name);
		signaller_signal_in(&producer, WAIT_MS);
		kinds[i].wait(drm, fence);
	}
}

static void start_waiter(const struct kind *kind, int fence)
{
	if (must(fork(), "fork"))
		return;
	set_name(kind->name);
	kind->wait(open_drm("virtio_gpu", "renderD"), fence);
	_exit(0);
}

/* Each way to wait, in a process of that name, for a fence that signals once @path exists. */
static void hangs(const char *path)
{
	struct signaller hung = signaller_start("hung");

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		start_waiter(&kinds[i], signaller_next_fence(&hung));
	await_file(path);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		signaller_signal_in(&hung, 0);
		must(wait(NULL), "wait");
	}
}

/* Its sync_file. The job, of long_jobs.ko, runs until *@ring is written to. */
static int start_job(int *ring)
{
	*ring = (int)must(open("/dev/long_jobs", O_WRONLY), "/dev/long_jobs");
	return (int)MUST_IOCTL(*ring, _IO('J', 0), 0);
}

/* The same for jobs. Every other process waits for an array of two. */
static void jobs(const char *path)
{
	int rings[2 * ARRAY_SIZE(kinds)], *next = rings;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		int fence = start_job(next++);

		start_waiter(&kinds[i], i % 2 ? fence : merge_fences(fence, start_job(next++)));
	}
	await_file(path);
	while (next > rings)
		must(write(*--next, "", 1), "write");
	while (wait(NULL) > 0)
		continue;
}

/* A job that nobody waits for, in a syncobj. */
static void job(const char *path)
{
	int ring;

	chain_around(open_drm("virtio_gpu", "renderD"), start_job(&ring));
	await_file(path);
}

int main(int count, char **words)
{
	static const struct {
		const char *name;
		void (*run)(const char *argument);
	} workloads[] = {
		{ "stuck", stuck }, { "storm", storm }, { "abandon", abandon }, { "waits", waits },
		{ "paced", paced }, { "hangs", hangs }, { "jobs", jobs },	{ "job", job },
	};

	refuse_outside_guest();
	for (size_t i = 0; count == 3 && i < ARRAY_SIZE(workloads); i++) {
		if (strcmp(words[1], workloads[i].name) == 0) {
			workloads[i].run(words[2]);
			return 0;
		}
	}
	errx(2,
	     "usage: fences stuck|hangs|jobs|job UNTIL_FILE | storm COUNT | paced RATE | abandon "
	     "AFTER_MS | waits DRIVER");
}
