#include "kernel/opener_wire.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(OPENER_MESSAGE_FDS * sizeof(int))];
};

void opener_close_all(const int *fds, size_t count)
{
	for (size_t i = 0; i < count; i++)
		cleanup_close(&fds[i]);
}

int opener_wire_send(int socket, const void *data, size_t size, const int *fds, size_t fd_count)
{
	union control control = { .bytes = { 0 } };
	struct iovec part = { (void *)data, size };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };

	if (fd_count > OPENER_MESSAGE_FDS)
		return -E2BIG;
	if (fd_count) {
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
		control.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(control.bytes + CMSG_LEN(0), fds, fd_count * sizeof(int));
	}
	return sendmsg(socket, &message, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

ssize_t opener_wire_receive(int socket, void *data, size_t size, int *fds, size_t *fd_count)
{
	union control control = { .bytes = { 0 } };
	struct iovec part = { data, size };
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	ssize_t length = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);

	*fd_count = 0;
	if (length < 0)
		return -errno;
	if (message.msg_controllen && control.header.cmsg_type == SCM_RIGHTS) {
		*fd_count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(fds, control.bytes + CMSG_LEN(0), *fd_count * sizeof(int));
	}
	if (!(message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
		return length;

	opener_close_all(fds, *fd_count);
	*fd_count = 0;
	return message.msg_flags & MSG_TRUNC ? -EMSGSIZE : -EMFILE;
}
