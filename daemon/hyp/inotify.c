#include "hyp/inotify.h"

#include <string.h>
#include <sys/inotify.h>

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
