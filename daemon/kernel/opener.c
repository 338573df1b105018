#include "kernel/opener.h"

#include <errno.h>
#include <event2/event.h>
#include <poll.h>
#include <string.h>

#include "common/process.h"
#include "common/socket.h"
#include "common/text.h"
#include "core/memory.h"
#include "kernel/opener_tracefs.h"

#define PATIENCE_S 90
#define SOCKET_TYPE (SOCK_SEQPACKET | SOCK_NONBLOCK)

struct opener_call {
	void (*done)(void *owner, struct opener_answer *answer);
	void *owner;
	struct event *event;
	int socket;
	pid_t child;
	bool etm;
	bool unanswered;
	size_t fd_count;
	struct opener_wire_answer wire;
	int fds[OPENER_ANSWER_FDS + SOCKET_FD_LIMIT];
};

void opener_cancel(struct opener_call *call)
{
	if (!call)
		return;
	if (call->event)
		event_free(call->event);
	cleanup_close(&call->socket);
	close_all(call->fds, call->fd_count);
	process_kill(call->child);
	memory_release(call, sizeof(*call));
}

static void set_error(struct opener_call *call, int error, const char *what)
{
	call->wire.error = error;
	call->unanswered = true;
	snprintf(call->wire.message, sizeof(call->wire.message), "%s %s: %s", what,
		 call->etm ? "hyptraced-etm" : "hyptraced-opener", strerror(-error));
}

/* The length of the answer's body, or -EAGAIN while more is to come. */
static ssize_t receive(struct opener_call *call)
{
	const ssize_t head_bytes = offsetof(struct opener_wire_answer, body);
	ssize_t length;

	do {
		size_t count = SOCKET_FD_LIMIT;

		if (call->fd_count > OPENER_ANSWER_FDS)
			return -E2BIG;
		length = socket_receive(call->socket,
					(struct iovec){ &call->wire, sizeof(call->wire) },
					call->fds + call->fd_count, &count, 0);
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
				       .fd_count = call->wire.error ? 0 : call->fd_count,
				       .unanswered = call->unanswered };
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

static int reach(struct opener_call *call, const struct opener_question *question)
{
	bool etm = call->etm = strcmp(question->item, "etm") == 0;
	const char *const own[] = { "hyptraced-opener", etm ? "--etm" : NULL, NULL };

	if (question->socket_path)
		return socket_connect(question->socket_path, SOCKET_TYPE);
	if (question->command || geteuid() == 0)
		return process_start(question->command ?: own, SOCKET_TYPE, NULL, &call->child);
	return socket_connect(etm ? OPENER_ETM_SOCKET : OPENER_SOCKET, SOCKET_TYPE);
}

static int send_question(struct opener_call *call, const struct opener_question *question)
{
	struct opener_wire_request request = { .version = OPENER_VERSION };
	struct iovec data = { &request,
			      offsetof(struct opener_wire_request, body) + question->size };
	ssize_t sent;

	if (question->size > sizeof(request.body))
		return -EMSGSIZE;
	if (call->socket < 0)
		call->socket = reach(call, question);
	if (call->socket < 0)
		return call->socket;

	TEXT_SET(request.item, question->item);
	if (question->size)
		memcpy(request.body, question->body, question->size);
	sent = socket_send(call->socket, data, question->fds, question->fd_count, 0);
	return MIN(sent, 0);
}

static bool begin(struct opener_call *call, const struct opener_question *question)
{
	int result = send_question(call, question);

	call->wire.error = 0;
	call->unanswered = false;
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

	close_all(call->fds, call->fd_count);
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

int opener_restore(const char *const *command, uint32_t part)
{
	struct tracefs_request request = { part };
	struct opener_question question = { "restore", &request, sizeof(request),
					    .command = command };
	struct opener_call *call = NULL;
	int result = opener_ask_and_wait(&call, &question).error;

	opener_cancel(call);
	return result;
}
