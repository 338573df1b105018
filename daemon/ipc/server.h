/* server.h: the clients of the socket. None of them can hold up another. */
#pragma once

#include "views/hub.h"

/* At the limit, the client that has been quiet longest makes room for a new one. */
#define SERVER_CLIENT_LIMIT 2048
/* A client that takes nothing of its reply for this long has stalled. */
#define SERVER_STALL_S 5
/* The replies of those that have stalled, in all; past it the most stalled ones go. */
#define SERVER_STALLED_LIMIT_BYTES (8U << 20)
/* All replies that are not yet taken. Past it, a call with a large reply waits its turn. */
#define SERVER_BACKLOG_LIMIT_BYTES (64U << 20)
#define SERVER_SMALL_REPLY_BYTES (64U << 10)
/* How long a client may be silent, or leave a reply unread, outside a stream. */
#define SERVER_TIMEOUT_S 60

struct server;

/* @refresh, which may be NULL, brings the models up to now before each call. */
struct server *server_new(struct hub *hub, void (*refresh)(void *owner), void *owner);
void server_free(struct server *server);

/* HTTP can only read, so that is all that the TCP proxy's socket speaks. */
enum server_offer { SERVER_EVERYTHING, SERVER_HTTP_ONLY };

/* Each takes over @fd: one listening socket for each offer, or one end of a connection. */
int server_listen(struct server *server, int fd, enum server_offer offer);
int server_adopt(struct server *server, int fd);

/* After a tick: lets calls under way give what is new. */
void server_pump(struct server *server);

/* Grows whenever a client is served, so the loop can tell whose work it did. */
uint64_t server_activity(const struct server *server);

size_t server_client_count(const struct server *server);

/* A client waits for a replay that has not run yet. */
bool server_wants_replay(const struct server *server);

/* That client's call is already under way, and follows the replay. */
bool server_has_call(const struct server *server);

/* Some client has not yet taken what was written to it. */
bool server_has_backlog(const struct server *server);
