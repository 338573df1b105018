#include "kernel/opener.h"

#include <errno.h>
#include <event2/event.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "common/file.h"
#include "common/text.h"
#include "core/memory.h"

#define PATIENCE_S 90
#define SOCKET_TYPE (SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK)

struct opener_call {
	void (*done)(void *owner, struct opener_answer *answer);
	void *owner;
	struct event *event;
	int socket;
	pid_t child;
	size_t fd_count;
	struct opener_wire_answer wire;
	int fds[OPENER_ANSWER_FDS + OPENER_MESSAGE_FDS];
};

void opener_cancel(struct opener_call *call)
{
	if (!call)
		return;
	if (call->event)
		event_free(call->event);
	cleanup_close(&call->socket);
	opener_close_all(call->fds, call->fd_count);
	if (call->child > 0 && kill(call->child, SIGKILL) == 0)
		waitpid(call->child, NULL, 0);
	memory_release(call, sizeof(*call));
}

static void set_error(struct opener_call *call, int error, const char *what)
{
	call->wire.error = error;
	snprintf(call->wire.message, sizeof(call->wire.message), "%s hyptraced-opener: %s", what,
		 strerror(-error));
}

/* The length of the answer's body, or -EAGAIN while more is to come. */
static ssize_t receive(struct opener_call *call)
{
	const ssize_t head_bytes = offsetof(struct opener_wire_answer, body);
	ssize_t length;

	do {
		size_t count;

		if (call->fd_count > OPENER_ANSWER_FDS)
			return -E2BIG;
		length = opener_wire_receive(call->socket, &call->wire, sizeof(call->wire),
					     call->fds + call->fd_count, &count);
		call->fd_count += count;
	} while (length == 1);

	if (length <= 0)
		return length ? length : -ECONNRESET;
	return length < head_bytes ? -EPROTO : length - head_bytes;
}

/* @length is what receive() last gave. */
static struct opener_answer make_answer(struct opener_call *call, ssize_t length)
{
	if (length < 0)
		set_error(call, length == -EAGAIN ? -ETIMEDOUT : (int)length, "no answer from");
	call->wire.message[sizeof(call->wire.message) - 1] = '\0';
	return (struct opener_answer){ .error = (int)call->wire.error,
				       .message = call->wire.message,
				       .body = call->wire.body,
				       .size = MAX(length, 0),
				       .fds = call->fds,
				       .fd_count = call->wire.error ? 0 : call->fd_count };
}

static void on_ready(evutil_socket_t fd, short what, void *argument)
{
	struct opener_call *call = argument;
	ssize_t length = call->wire.error ? 0 : receive(call);
	struct opener_answer answer;

	if (length == -EAGAIN && !(what & EV_TIMEOUT))
		return;
	answer = make_answer(call, length);
	call->done(call->owner, &answer);
	opener_cancel(call);
}

static int connect_to(const char *path)
{
	CLEANUP(cleanup_close) int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	TEXT_SET(address.sun_path, path);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;
	return TAKE_FD(fd);
}

static int spawn(pid_t *child)
{
	char path[PATH_MAX];
	char *arguments[] = { path, NULL };
	posix_spawn_file_actions_t actions;
	int error = -file_find_program(path, sizeof(path), "hyptraced-opener");
	int pair[2];

	if (error)
		return -error;
	if (socketpair(AF_UNIX, SOCKET_TYPE, 0, pair) < 0)
		return -errno;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, pair[1], STDIN_FILENO);
	error = posix_spawn(child, path, &actions, NULL, arguments, environ);
	posix_spawn_file_actions_destroy(&actions);
	opener_close_all(error ? pair : pair + 1, error ? 2 : 1);
	return error ? -error : pair[0];
}

static int send_question(struct opener_call *call, const struct opener_question *question)
{
	struct opener_wire_request request = { .version = OPENER_VERSION };

	if (question->size > sizeof(request.body))
		return -EMSGSIZE;
	if (call->socket < 0)
		call->socket = connect_to(question->socket_path ?: OPENER_SOCKET);
	if ((call->socket == -ENOENT || call->socket == -ECONNREFUSED) && !question->socket_path &&
	    geteuid() == 0)
		call->socket = spawn(&call->child);
	if (call->socket < 0)
		return call->socket;

	TEXT_SET(request.item, question->item);
	if (question->size)
		memcpy(request.body, question->body, question->size);
	return opener_wire_send(call->socket, &request,
				offsetof(struct opener_wire_request, body) + question->size,
				question->fds, question->fd_count);
}

static bool begin(struct opener_call *call, const struct opener_question *question)
{
	int result = send_question(call, question);

	call->wire.error = 0;
	if (result)
		set_error(call, result, "cannot reach");
	return !result;
}

static struct opener_call *call_new(void)
{
	struct opener_call *call = memory_reserve(sizeof(*call));

	call->socket = -1;
	return call;
}

struct opener_call *opener_ask(struct event_base *loop, const struct opener_question *question,
			       void (*done)(void *owner, struct opener_answer *answer), void *owner)
{
	struct opener_call *call = call_new();
	bool sent = begin(call, question);
	struct timeval patience = { .tv_sec = sent ? PATIENCE_S : 0 };

	call->done = done;
	call->owner = owner;
	call->event = memory_new(1, event_get_struct_event_size());
	event_assign(call->event, loop, sent ? call->socket : -1, sent ? EV_READ | EV_PERSIST : 0,
		     on_ready, call);
	event_add(call->event, &patience);
	return call;
}

struct opener_answer opener_ask_and_wait(struct opener_call **kept,
					 const struct opener_question *question)
{
	struct opener_call *call = *kept = *kept ?: call_new();
	struct pollfd readable = { .events = POLLIN };
	ssize_t length;

	opener_close_all(call->fds, call->fd_count);
	call->fd_count = 0;
	if (!begin(call, question))
		return make_answer(call, 0);

	readable.fd = call->socket;
	do
		length = receive(call);
	while (length == -EAGAIN && poll(&readable, 1, PATIENCE_S * 1000) != 0);
	if (length < 0)
		shutdown(call->socket, SHUT_RDWR); /* A late answer must not pass for the next. */
	return make_answer(call, length);
}
