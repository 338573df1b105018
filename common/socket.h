/* socket.h: Unix sockets, and passing descriptors over them. Failure is -errno. */
#pragma once

#include <sys/socket.h>

#include "common/util.h"

/* In one message. The kernel takes 253. */
#define SOCKET_FD_LIMIT 128

int socket_connect(const char *path, int type);

/* @flags are sendmsg()'s. Returns how many bytes went. */
ssize_t socket_send(int socket, struct iovec data, const int *fds, size_t fd_count, int flags);

/*
 * *@fd_count is the room in @fds, and becomes how many came. Returns the length, 0
 * at the end, or an error with no descriptor kept: -EMSGSIZE if a packet is longer
 * than @data, -EMFILE if the descriptors did not fit.
 */
ssize_t socket_receive(int socket, struct iovec data, int *fds, size_t *fd_count, int flags);

/* Skips those that are negative. */
void close_all(const int *fds, size_t count);
