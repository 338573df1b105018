#include "common/socket.h"

#include <errno.h>
#include <string.h>
#include <sys/un.h>

#include "common/text.h"

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(SOCKET_FD_LIMIT * sizeof(int))];
};

int socket_connect(const char *path, int type)
{
	CLEANUP(cleanup_close) int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (strlen(path) >= sizeof(address.sun_path))
		return -ENAMETOOLONG;
	TEXT_SET(address.sun_path, path);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;
	return TAKE_FD(fd);
}

ssize_t socket_send(int socket, struct iovec data, const int *fds, size_t fd_count, int flags)
{
	union control control = { .bytes = { 0 } };
	struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1 };
	ssize_t length;

	if (fd_count > SOCKET_FD_LIMIT)
		return -E2BIG;
	if (fd_count) {
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
		control.header = (struct cmsghdr){ CMSG_LEN(fd_count * sizeof(int)), SOL_SOCKET,
						   SCM_RIGHTS };
		memcpy(control.bytes + CMSG_LEN(0), fds, fd_count * sizeof(int));
	}
	length = sendmsg(socket, &message, flags | MSG_NOSIGNAL);
	return length < 0 ? -errno : length;
}

ssize_t socket_receive(int socket, struct iovec data, int *fds, size_t *fd_count, int flags)
{
	union control control = { .bytes = { 0 } };
	struct msghdr message = {
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_LEN(MIN(*fd_count, SOCKET_FD_LIMIT) * sizeof(int)),
	};
	ssize_t length = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);

	*fd_count = 0;
	if (length < 0)
		return -errno;
	if (message.msg_controllen && control.header.cmsg_type == SCM_RIGHTS) {
		*fd_count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(fds, control.bytes + CMSG_LEN(0), *fd_count * sizeof(int));
	}
	if (!(message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
		return length;

	close_all(fds, *fd_count);
	*fd_count = 0;
	return message.msg_flags & MSG_TRUNC ? -EMSGSIZE : -EMFILE;
}

void close_all(const int *fds, size_t count)
{
	for (size_t i = 0; i < count; i++)
		cleanup_close(&fds[i]);
}
