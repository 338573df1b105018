/*
 * connection.h: calls to the daemon, or to a private replay of a capture.
 * Each function that fails has told the user why, unless the connection is quiet.
 */
#pragma once

#include <jansson.h>

#include "verb.h"

#define DEFAULT_SOCKET "/run/hyptraced/hyptraced.sock"

struct connection;

/* Connects at the first call, and again at the call after a failure. Never NULL. */
struct connection *connection_new(const struct target *target);
void connection_free(struct connection *connection);

static inline void connection_cleanup(struct connection **connection)
{
	connection_free(*connection);
}

/* Failures are then only kept, for connection_message(). */
void connection_set_quiet(struct connection *connection, bool quiet);

/* Of the last failure: what a user is told, and the error's short name or "". */
const char *connection_message(const struct connection *connection);
const char *connection_error(const struct connection *connection);

/*
 * @method is its short name, such as "Snapshot". @parameters may be NULL, and
 * its reference is taken. Returns the reply's parameters, or NULL.
 */
json_t *connection_call(struct connection *connection, const char *method, json_t *parameters);

/* The two halves of a call. With @more the replies may be many, and have no time limit. */
bool connection_send(struct connection *connection, const char *method, json_t *parameters,
		     bool more);
json_t *connection_receive(struct connection *connection, bool *continues);

/* Waits until connection_receive() has something to read. False on time-out or a signal. */
bool connection_wait(struct connection *connection, int timeout_ms);

/* One call on a connection of its own. */
json_t *call_once(const struct target *target, const char *method, json_t *parameters);
