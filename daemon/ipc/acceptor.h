/* acceptor.h: takes the connections of a listening socket, also when descriptors run out. */
#pragma once

#include <stddef.h>

struct acceptor;
struct event_base;

/*
 * It takes over @fd, even if it fails and returns NULL. @accepted owns the descriptor
 * that it is given. @starved should close one; accepting then rests for a moment.
 */
struct acceptor *acceptor_new(struct event_base *loop, int fd,
			      void (*accepted)(void *owner, int fd), void (*starved)(void *owner),
			      void *owner);
void acceptor_free(struct acceptor *acceptor);

/* Raises the process's limit. Returns how many of @wanted connections may have: half of it. */
size_t acceptor_claim_descriptors(size_t wanted);
