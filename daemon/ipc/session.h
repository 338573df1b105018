/*
 * session.h: one client's requests and replies, in either protocol, as bytes in
 * and bytes out. It does no I/O; server.c does.
 */
#pragma once

#include <jansson.h>

#include "core/buffer.h"
#include "ipc/methods.h"

/* A longer request, with its HTTP headers, is refused. */
#define REQUEST_LIMIT_BYTES 8192

struct session {
	struct hub *hub;
	int fd;
	uid_t uid;
	bool root;
	bool http_only;
	/* Brings the models up to now, before each call. May be NULL. */
	void (*refresh)(void *owner);
	void *owner;

	/* Close the connection once what is written has been sent. */
	bool closing;
	/* A request waits for the replay, or a call follows it. */
	bool wants_replay;

	/* The call under way, if endpoint.method is set. */
	struct endpoint endpoint;
	struct call call;
	json_t *request;
	void *parameters;
	char terminator;
	bool oneway;
	/* Of a paged reply: its text from the gap that is being filled, and that gap's number. */
	struct buffer rest;
	size_t gap;
};

/*
 * Serves the first request in @input, if it is whole, and returns how many bytes
 * it took; 0 to wait for more. @at_end says that no more will come.
 */
size_t session_serve(struct session *session, const char *input, size_t length, bool at_end,
		     struct buffer *out);

static inline bool session_is_busy(const struct session *session)
{
	return session->endpoint.method;
}

/* Its reader may pause for as long as it likes: the call holds nothing that others need. */
bool session_may_stall(const struct session *session);

/* For the protocols: each begins a call, writes its results, then ends it. */

/* False, and the request must stay in the input, until the replay has run. */
bool session_may_call(struct session *session, const struct endpoint *endpoint);

/* Returns what the method does. @parameters is freed at session_end_call(). */
int session_begin_call(struct session *session, const struct endpoint *endpoint, void *parameters);
int session_continue_call(struct session *session);
void session_write_reply(const struct session *session, struct buffer *out);

/* After the last reply, which ends @out: ends the call, or takes back what follows a gap. */
void session_finish_call(struct session *session, struct buffer *out);

static inline bool session_is_paging(const struct session *session)
{
	return session->rest.length;
}

/* Writes the next piece of that reply, and ends the call with the last. */
void session_write_page(struct session *session, struct buffer *out);

/* Does nothing if there is no call. */
void session_end_call(struct session *session);
