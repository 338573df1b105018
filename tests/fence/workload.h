/* workload.h: what the guest's fence workloads share. Each call exits if it fails. */
#pragma once

#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#define NS_PER_MS 1000000L
#define NS_PER_S 1000000000ULL
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Returns @result unless it is negative. */
long must(long result, const char *what);
#define MUST_IOCTL(fd, request, argument) must(ioctl(fd, request, argument), #request)

void refuse_outside_guest(void);
uint64_t now_ns(void);
struct timespec timespec_of(uint64_t ns);
void sleep_ms(long milliseconds);
void set_name(const char *name);
void poll_readable(int fd);

/* The first node, such as "card" or "renderD", of the DRM driver called @driver. */
int open_drm(const char *driver, const char *node);

/* A sw_sync timeline, which the kernel names after the thread that opens it. */
int timeline_open(const char *name);
/* A sync_file that signals once the timeline reaches @point. */
int timeline_fence(int timeline, uint32_t point);
void timeline_advance(int timeline);
/* A sync_file for both; it closes them. */
int merge_fences(int first, int second);

/* A process that advances a timeline of its own name when it is told to. */
struct signaller {
	int timeline;
	int orders;
	pid_t pid;
	uint32_t point;
};

struct signaller signaller_start(const char *name);
int signaller_next_fence(struct signaller *signaller);
void signaller_signal_in(const struct signaller *signaller, long milliseconds);
