#include "ipc/acceptor.h"

#include <sys/resource.h>

#include <event2/event.h>
#include <event2/listener.h>

#include "common/util.h"
#include "core/memory.h"

struct acceptor {
	struct evconnlistener *listener;
	struct event *resume;
	void (*accepted)(void *owner, int fd);
	void (*starved)(void *owner);
	void *owner;
};

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *address,
		      int length, void *argument)
{
	const struct acceptor *acceptor = argument;

	acceptor->accepted(acceptor->owner, fd);
}

/* Out of descriptors, the listener would spin. */
static void on_error(struct evconnlistener *listener, void *argument)
{
	const struct timeval rest = { .tv_usec = 20000 };
	const struct acceptor *acceptor = argument;

	acceptor->starved(acceptor->owner);
	evconnlistener_disable(listener);
	evtimer_add(acceptor->resume, &rest);
}

static void on_resume(evutil_socket_t fd, short what, void *listener)
{
	evconnlistener_enable(listener);
}

struct acceptor *acceptor_new(struct event_base *loop, int fd,
			      void (*accepted)(void *owner, int fd), void (*starved)(void *owner),
			      void *owner)
{
	struct acceptor *acceptor = memory_new(1, sizeof(*acceptor));

	*acceptor = (struct acceptor){ .accepted = accepted, .starved = starved, .owner = owner };
	/* An activated socket arrives blocking; backlog 0 keeps the one that it has. */
	if (evutil_make_socket_nonblocking(fd) == 0)
		acceptor->listener =
			evconnlistener_new(loop, on_accept, acceptor,
					   LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
	if (!acceptor->listener) {
		close(fd);
		free(acceptor);
		return NULL;
	}
	acceptor->resume = memory_must(evtimer_new(loop, on_resume, acceptor->listener));
	evconnlistener_set_error_cb(acceptor->listener, on_error);
	return acceptor;
}

void acceptor_free(struct acceptor *acceptor)
{
	if (!acceptor)
		return;
	event_free(acceptor->resume);
	evconnlistener_free(acceptor->listener);
	free(acceptor);
}

size_t acceptor_claim_descriptors(size_t wanted)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return wanted;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	/* The sources need the rest. */
	return MIN(limit.rlim_max / 2, wanted);
}
