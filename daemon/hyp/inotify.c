#include "hyp/inotify.h"

#include <errno.h>
#include <string.h>
#include <sys/inotify.h>

#define FOLDER_EVENTS (IN_MODIFY | IN_OPEN | IN_CLOSE_NOWRITE)

int hyp_inotify_open(const struct hyp_remote *remote)
{
	CLEANUP(cleanup_close) int inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	char list[sizeof(remote->events)], path[2 * HYP_PATH_BYTES], *rest = list;
	const char *event;

	if (inotify < 0 || inotify_add_watch(inotify, remote->dir, FOLDER_EVENTS) < 0)
		return -errno;
	memcpy(list, remote->events, sizeof(list));
	/* The empty names give the group's own switch. */
	while ((event = strsep(&rest, " "))) {
		snprintf(path, sizeof(path), "%s/%s/enable", remote->events_dir, event);
		inotify_add_watch(inotify, path, IN_MODIFY);
	}
	snprintf(path, sizeof(path), "%s/events/enable", remote->dir);
	inotify_add_watch(inotify, path, IN_MODIFY);
	return TAKE_FD(inotify);
}

void hyp_inotify_watch_cpu(int inotify, const struct hyp_remote *remote, uint32_t cpu)
{
	char path[2 * HYP_PATH_BYTES];

	snprintf(path, sizeof(path), "%s/per_cpu/cpu%u", remote->dir, cpu);
	inotify_add_watch(inotify, path, FOLDER_EVENTS);
}

static unsigned int add_event(unsigned int seen, const struct inotify_event *event)
{
	const unsigned int readers = HYP_INTRUSION_READER_CAME | HYP_INTRUSION_READER_LEFT;
	const char *name = event->len ? event->name : "";

	if (strncmp(name, "trace_pipe", strlen("trace_pipe")) == 0)
		return (seen & ~readers) | (event->mask & IN_OPEN ? HYP_INTRUSION_READER_CAME :
								    HYP_INTRUSION_READER_LEFT);
	if (!(event->mask & (IN_MODIFY | IN_Q_OVERFLOW)))
		return seen;
	if (strcmp(name, "trace") == 0)
		return seen | HYP_INTRUSION_EMPTIED;
	return !name[0] || strcmp(name, "tracing_on") == 0 ? seen | HYP_INTRUSION_SWITCHED : seen;
}

unsigned int hyp_inotify_read(int inotify)
{
	_Alignas(struct inotify_event) char events[4096];
	ssize_t length = read(inotify, events, sizeof(events));
	unsigned int seen = 0;

	for (ssize_t at = 0; at < length;) {
		const struct inotify_event *event = (const void *)(events + at);

		seen = add_event(seen, event);
		at += (ssize_t)(sizeof(*event) + event->len);
	}
	return seen;
}
