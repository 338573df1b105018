#include "ipc/server.h"

#include <errno.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>

#include "core/memory.h"
#include "ipc/acceptor.h"
#include "ipc/varlink.h"

/* The scratch buffer is given back after a reply larger than this. */
#define SCRATCH_KEPT_BYTES (1U << 20)

struct client {
	TAILQ_ENTRY(client) link;
	struct server *server;
	struct bufferevent *stream;
	struct session session;
	size_t backlog_bytes;
	/* What was unread at the last look, here and in the kernel, and for how many seconds. */
	size_t unsent_bytes;
	int queued_bytes;
	unsigned int still_s;
	/* Its request stays in the input until there is room for a large reply. */
	bool postponed;
	bool at_end;
	/* It is freed from the loop, as whoever drops it may be walking the list. */
	bool dropped;
};

struct server {
	struct hub *hub;
	void (*refresh)(void *owner);
	void *owner;
	/* By enum server_offer. */
	struct acceptor *acceptors[2];
	struct event *reaper;
	/* Each second while the backlog is large, and as soon as it is no longer full. */
	struct event *watch;
	struct event *resume;
	/* From the one that has been quiet longest. */
	TAILQ_HEAD(, client) clients;
	size_t client_count;
	size_t client_limit;
	size_t backlog_bytes;
	uint64_t activity;
	struct buffer scratch;
};

static bool is_full(const struct server *server)
{
	return server->backlog_bytes >= SERVER_BACKLOG_LIMIT_BYTES;
}

static void set_backlog(struct client *client, size_t bytes)
{
	struct server *server = client->server;
	bool was_full = is_full(server);

	server->backlog_bytes += bytes - client->backlog_bytes;
	client->backlog_bytes = bytes;
	client->still_s = 0;
	if (server->backlog_bytes > SERVER_STALLED_LIMIT_BYTES &&
	    !evtimer_pending(server->watch, NULL))
		evtimer_add(server->watch, &(struct timeval){ .tv_sec = 1 });
	/* In the loop's next round: only by then has libevent closed and freed what was dropped. */
	if (was_full && !is_full(server))
		evtimer_add(server->resume, &(struct timeval){ 0 });
}

static void drop(struct client *client)
{
	if (client->dropped)
		return;
	client->dropped = true;
	client->server->activity++;
	client->server->client_count--;
	bufferevent_disable(client->stream, EV_READ | EV_WRITE);
	event_active(client->server->reaper, 0, 0);
	set_backlog(client, 0);
}

static void reap(evutil_socket_t fd, short what, void *argument)
{
	struct server *server = argument;
	struct client *next;

	for (struct client *client = TAILQ_FIRST(&server->clients); client; client = next) {
		next = TAILQ_NEXT(client, link);
		if (!client->dropped)
			continue;
		TAILQ_REMOVE(&server->clients, client, link);
		session_end_call(&client->session);
		bufferevent_free(client->stream);
		free(client);
	}
}

static void note_activity(struct client *client)
{
	client->server->activity++;
	TAILQ_REMOVE(&client->server->clients, client, link);
	TAILQ_INSERT_TAIL(&client->server->clients, client, link);
}

/* We may write only once most of the kernel's queue is read, so a slow reader shows there. */
static void look_for_progress(struct client *client)
{
	size_t unsent = evbuffer_get_length(bufferevent_get_output(client->stream));
	int queued = 0;

	ioctl(bufferevent_getfd(client->stream), SIOCOUTQ, &queued);
	client->still_s++;
	if (unsent != client->unsent_bytes || queued != client->queued_bytes)
		client->still_s = 0;
	client->unsent_bytes = unsent;
	client->queued_bytes = queued;
}

static size_t stalled_bytes(const struct client *client)
{
	return client->still_s >= SERVER_STALL_S ? client->backlog_bytes : 0;
}

static void shed_stalled(evutil_socket_t fd, short what, void *argument)
{
	struct server *server = argument;
	struct client *client;
	size_t held = 0;

	TAILQ_FOREACH(client, &server->clients, link) {
		if (client->backlog_bytes > 1)
			look_for_progress(client);
		held += stalled_bytes(client);
	}
	TAILQ_FOREACH(client, &server->clients, link) {
		if (held > SERVER_STALLED_LIMIT_BYTES && stalled_bytes(client)) {
			held -= stalled_bytes(client);
			drop(client);
		}
	}
	if (server->backlog_bytes > SERVER_STALLED_LIMIT_BYTES)
		evtimer_add(server->watch, &(struct timeval){ .tv_sec = 1 });
}

/*
 * The kernel takes what it can at once, so only a client that does not read has a
 * backlog. Even a reply that is gone counts one byte until the loop has been round,
 * which gives every other client its turn.
 */
static bool send_reply(struct client *client, const char *reply, size_t length)
{
	ssize_t sent =
		length ? send(bufferevent_getfd(client->stream), reply, length, MSG_NOSIGNAL) : 0;
	size_t left = length - MAX(sent, 0);

	set_backlog(client, MAX(left, 1));
	if (!left)
		return bufferevent_enable(client->stream, EV_WRITE) == 0;
	return bufferevent_write(client->stream, reply + length - left, left) == 0;
}

/* A oneway call costs as much as any, so it ends the client's turn as a reply would. */
static void send_scratch(struct client *client)
{
	struct buffer *scratch = &client->server->scratch;
	bool ends_turn = scratch->length || client->session.oneway;

	if (scratch->failed || (ends_turn && !send_reply(client, scratch->data, scratch->length)))
		drop(client);
	if (scratch->capacity > SCRATCH_KEPT_BYTES)
		buffer_free(scratch);
	buffer_reset(scratch);
}

/* False if nothing can be done for now. */
static bool step(struct client *client)
{
	struct evbuffer *input = bufferevent_get_input(client->stream);
	size_t length = evbuffer_get_length(input);
	struct buffer *out = &client->server->scratch;
	const char *bytes;

	if (session_is_paging(&client->session)) {
		client->postponed = is_full(client->server);
		if (!client->postponed)
			session_write_page(&client->session, out);
		return !client->postponed;
	}
	if (session_is_busy(&client->session))
		return varlink_continue(&client->session, out);
	if (client->session.closing || (client->at_end && !length)) {
		drop(client);
		return false;
	}
	bytes = (const char *)evbuffer_pullup(input, -1);
	length = bytes ? session_serve(&client->session, bytes, length, client->at_end, out) : 0;
	/* Only calls that change nothing have a large reply at once, so it can be made again. */
	if (is_full(client->server) && out->length > SERVER_SMALL_REPLY_BYTES &&
	    (!session_is_busy(&client->session) || session_is_paging(&client->session))) {
		session_end_call(&client->session);
		client->postponed = true;
		client->session.closing = false;
		buffer_free(out);
		return false;
	}
	evbuffer_drain(input, length);
	return length;
}

/* One reply at a time: the next is made once the kernel has taken this one. */
static void serve(struct client *client)
{
	while (!client->dropped && !client->backlog_bytes && !client->postponed && step(client)) {
		client->server->activity++;
		send_scratch(client);
	}
}

static void resume(evutil_socket_t fd, short what, void *argument)
{
	struct server *server = argument;
	struct client *client;

	TAILQ_FOREACH(client, &server->clients, link) {
		if (client->postponed && !is_full(server)) {
			client->postponed = false;
			serve(client);
		}
	}
}

static void on_input(struct bufferevent *stream, void *argument)
{
	struct client *client = argument;

	serve(client);
	/* At its high watermark, libevent would call us without end. */
	if (evbuffer_get_length(bufferevent_get_input(stream)) >= REQUEST_LIMIT_BYTES)
		bufferevent_disable(stream, EV_READ);
}

static void on_sent(struct bufferevent *stream, void *argument)
{
	struct client *client = argument;

	note_activity(client);
	set_backlog(client, evbuffer_get_length(bufferevent_get_output(stream)));
	serve(client);
	if (!client->dropped && !client->at_end &&
	    evbuffer_get_length(bufferevent_get_input(stream)) < REQUEST_LIMIT_BYTES)
		bufferevent_enable(stream, EV_READ);
}

/* `echo ... | socat` closes only its sending side, and still wants the reply. */
static bool is_half_closed(struct bufferevent *stream)
{
	struct pollfd peer = { .fd = bufferevent_getfd(stream) };

	return poll(&peer, 1, 0) == 0;
}

/* It has nothing to say while it waits for a reply, or reads one. */
static bool may_wait(const struct client *client, bool for_request)
{
	return session_may_stall(&client->session) ||
	       (for_request &&
		(session_is_busy(&client->session) || client->backlog_bytes || client->postponed));
}

static void on_event(struct bufferevent *stream, short what, void *argument)
{
	struct client *client = argument;

	if (what & BEV_EVENT_TIMEOUT && may_wait(client, what & BEV_EVENT_READING)) {
		bufferevent_enable(stream, what & BEV_EVENT_READING ? EV_READ : EV_WRITE);
	} else if (what & BEV_EVENT_EOF && what & BEV_EVENT_READING && is_half_closed(stream)) {
		client->at_end = true;
		serve(client);
	} else {
		drop(client);
	}
}

static void make_room(void *owner)
{
	struct server *server = owner;
	struct client *quietest = NULL;
	struct client *client;

	/* A stream may rightly be quiet for hours, so those go last. */
	TAILQ_FOREACH(client, &server->clients, link) {
		if (!client->dropped && !session_is_busy(&client->session)) {
			quietest = client;
			break;
		}
		if (!client->dropped && !quietest)
			quietest = client;
	}
	if (quietest)
		drop(quietest);
	reap(-1, 0, server);
}

static struct session session_for_peer(const struct server *server, int fd)
{
	struct ucred peer = { .uid = (uid_t)-1 };
	socklen_t size = sizeof(peer);

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	return (struct session){
		.hub = server->hub,
		.fd = fd,
		.uid = peer.uid,
		.root = peer.uid == 0 || (!server->hub->environment.live && peer.uid == geteuid()),
		.refresh = server->refresh,
		.owner = server->owner,
	};
}

static int adopt(struct server *server, int fd, bool http_only)
{
	const struct timeval timeout = { .tv_sec = SERVER_TIMEOUT_S };
	struct client *client = calloc(1, sizeof(*client));

	if (client && evutil_make_socket_nonblocking(fd) == 0)
		client->stream = bufferevent_socket_new(server->hub->environment.loop, fd,
							BEV_OPT_CLOSE_ON_FREE);
	if (!client || !client->stream) {
		free(client);
		close(fd);
		return -ENOMEM;
	}
	if (server->client_count >= server->client_limit)
		make_room(server);

	client->server = server;
	client->session = session_for_peer(server, fd);
	client->session.http_only = http_only;
	TAILQ_INSERT_TAIL(&server->clients, client, link);
	server->client_count++;
	server->activity++;
	bufferevent_setcb(client->stream, on_input, on_sent, on_event, client);
	bufferevent_setwatermark(client->stream, EV_READ, 0, REQUEST_LIMIT_BYTES);
	bufferevent_set_max_single_write(client->stream, SCRATCH_KEPT_BYTES);
	bufferevent_set_timeouts(client->stream, &timeout, &timeout);
	bufferevent_enable(client->stream, EV_READ);
	return 0;
}

int server_adopt(struct server *server, int fd)
{
	return adopt(server, fd, false);
}

static void on_accepted(void *server, int fd)
{
	adopt(server, fd, false);
}

static void on_accepted_http(void *server, int fd)
{
	adopt(server, fd, true);
}

int server_listen(struct server *server, int fd, enum server_offer offer)
{
	acceptor_free(server->acceptors[offer]);
	server->acceptors[offer] = acceptor_new(
		server->hub->environment.loop, fd,
		offer == SERVER_HTTP_ONLY ? on_accepted_http : on_accepted, make_room, server);
	return server->acceptors[offer] ? 0 : -ENOMEM;
}

void server_pump(struct server *server)
{
	struct client *client;

	TAILQ_FOREACH(client, &server->clients, link)
		if (session_is_busy(&client->session) || client->session.wants_replay)
			serve(client);
}

uint64_t server_activity(const struct server *server)
{
	return server->activity;
}

size_t server_client_count(const struct server *server)
{
	return server->client_count;
}

bool server_wants_replay(const struct server *server)
{
	const struct client *client = TAILQ_FIRST(&server->clients);

	return client && client->session.wants_replay;
}

bool server_has_call(const struct server *server)
{
	const struct client *client = TAILQ_FIRST(&server->clients);

	return client && session_is_busy(&client->session);
}

bool server_has_backlog(const struct server *server)
{
	return server->backlog_bytes;
}

struct server *server_new(struct hub *hub, void (*refresh)(void *owner), void *owner)
{
	struct server *server = memory_new(1, sizeof(*server));

	server->hub = hub;
	server->refresh = refresh;
	server->owner = owner;
	server->client_limit = acceptor_claim_descriptors(SERVER_CLIENT_LIMIT);
	server->reaper = memory_must(evtimer_new(hub->environment.loop, reap, server));
	server->watch = memory_must(evtimer_new(hub->environment.loop, shed_stalled, server));
	server->resume = memory_must(evtimer_new(hub->environment.loop, resume, server));
	TAILQ_INIT(&server->clients);
	return server;
}

void server_free(struct server *server)
{
	struct client *client;

	if (!server)
		return;
	TAILQ_FOREACH(client, &server->clients, link)
		drop(client);
	reap(-1, 0, server);
	for (size_t i = 0; i < ARRAY_SIZE(server->acceptors); i++)
		acceptor_free(server->acceptors[i]);
	event_free(server->reaper);
	event_free(server->watch);
	event_free(server->resume);
	buffer_free(&server->scratch);
	free(server);
}
