#include "ipc/listen.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/text.h"
#include "core/log.h"

static int check_is_free(const struct sockaddr_un *address)
{
	CLEANUP(cleanup_close)
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct stat status;

	if (lstat(address->sun_path, &status) < 0)
		return 0;
	if (!S_ISSOCK(status.st_mode)) {
		log_error("%s exists and is not a socket; remove it or name another path",
			  address->sun_path);
		return -EEXIST;
	}
	if (connect(fd, (const struct sockaddr *)address, sizeof(*address)) == 0 ||
	    errno != ECONNREFUSED) {
		log_error("another program serves %s; stop it or name another path",
			  address->sun_path);
		return -EADDRINUSE;
	}
	return 0;
}

int listen_at(const char *path)
{
	CLEANUP(cleanup_close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int result;

	if (strlen(path) + strlen("~") >= sizeof(address.sun_path)) {
		log_error("the socket's path has more than %zu bytes; name a shorter one",
			  sizeof(address.sun_path) - 2);
		return -ENAMETOOLONG;
	}
	TEXT_SET(address.sun_path, path);
	result = check_is_free(&address);
	if (result < 0)
		return result;

	address.sun_path[strlen(path)] = '~';
	result = check_is_free(&address);
	if (result < 0)
		return result;
	unlink(address.sun_path);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    chmod(address.sun_path, 0660) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    rename(address.sun_path, path) < 0) {
		result = -errno;
		log_error("cannot listen at %s: %m; its folder must exist and be writable", path);
		unlink(address.sun_path);
		return result;
	}
	return TAKE_FD(fd);
}
