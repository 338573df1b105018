#include "uevents.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include <event2/event.h>
#include <linux/netlink.h>

#include "core/log.h"
#include "core/memory.h"

#define KERNEL_GROUP 1
#define SLICE_MESSAGES 64

struct uevents {
	struct event *readable;
	void (*changed)(void *owner, const struct machine_change *change);
	void *owner;
};

bool uevents_parse(const char *header, struct machine_change *change)
{
	static const struct {
		const char *prefix;
		int kind;
	} known[] = {
		{ "online@/devices/system/cpu/cpu", CHANGE_CPU_ONLINE },
		{ "offline@/devices/system/cpu/cpu", CHANGE_CPU_OFFLINE },
		{ "change@/devices/virtual/misc/kvm", CHANGE_VMS },
		{ "add@/module/", CHANGE_MODULE_LOADED },
		{ "remove@/module/", CHANGE_MODULE_REMOVED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		const char *rest;
		char *end;

		if (strncmp(header, known[i].prefix, strlen(known[i].prefix)) != 0)
			continue;
		rest = header + strlen(known[i].prefix);
		*change = (struct machine_change){ .kind = known[i].kind };
		if (change->kind == CHANGE_MODULE_LOADED || change->kind == CHANGE_MODULE_REMOVED) {
			change->module = rest;
			return !strchr(rest, '/');
		}
		if (change->kind == CHANGE_VMS)
			return !*rest;
		change->cpu = strtoul(rest, &end, 10);
		return end != rest && !*end && change->cpu < CPU_LIMIT;
	}
	return false;
}

static void on_readable(evutil_socket_t fd, short what, void *argument)
{
	const struct uevents *uevents = argument;

	for (int i = 0; i < SLICE_MESSAGES; i++) {
		struct machine_change change = { .kind = CHANGE_UNKNOWN };
		struct sockaddr_nl sender = { 0 };
		socklen_t size = sizeof(sender);
		char header[256] = "";
		ssize_t length = recvfrom(fd, header, sizeof(header) - 1, 0,
					  (struct sockaddr *)&sender, &size);

		if (length < 0 && errno != ENOBUFS)
			return;
		if (length < 0 || (sender.nl_pid == 0 && uevents_parse(header, &change)))
			uevents->changed(uevents->owner, &change);
	}
}

struct uevents *uevents_new(struct event_base *loop,
			    void (*changed)(void *owner, const struct machine_change *change),
			    void *owner)
{
	CLEANUP(cleanup_close)
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
			NETLINK_KOBJECT_UEVENT);
	struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_GROUP };
	struct uevents *uevents;

	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0) {
		log_warning("cannot listen to uevents: %m; new CPUs and modules will need a "
			    "reload. Allow AF_NETLINK in the unit");
		return NULL;
	}
	uevents = memory_new(1, sizeof(*uevents));
	uevents->changed = changed;
	uevents->owner = owner;
	uevents->readable = memory_must(
		event_new(loop, TAKE_FD(fd), EV_READ | EV_PERSIST, on_readable, uevents));
	event_add(uevents->readable, NULL);
	return uevents;
}

void uevents_free(struct uevents *uevents)
{
	int fd;

	if (!uevents)
		return;
	fd = event_get_fd(uevents->readable);
	event_free(uevents->readable);
	close(fd);
	free(uevents);
}
