#include "private_replay.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROGRAM "hyptraced-replay"

/* In the build tree it lies beside us; and an installed tree may have been moved. */
static void find_program(char *path, size_t size)
{
	static const char *const places[] = { ".", "../libexec/" PACKAGE_NAME };
	char self[PATH_MAX] = "";
	const char *folder =
		readlink("/proc/self/exe", self, sizeof(self) - 1) > 0 ? dirname(self) : NULL;

	for (size_t i = 0; folder && i < ARRAY_SIZE(places); i++) {
		snprintf(path, size, "%s/%s/" PROGRAM, folder, places[i]);
		if (access(path, X_OK) == 0)
			return;
	}
	snprintf(path, size, PKGLIBEXECDIR "/" PROGRAM);
}

static int spawn(const struct target *target, int fd, pid_t *pid)
{
	char path[PATH_MAX], number[16];
	const char *argv[10] = { path, "--replay", target->file, "--client", number };
	const char **next = argv + 5;
	posix_spawn_file_actions_t actions;
	int error;

	find_program(path, sizeof(path));
	snprintf(number, sizeof(number), "%d", fd);
	if (target->symfs) {
		*next++ = "--symfs";
		*next++ = target->symfs;
	}
	if (target->config) {
		*next++ = "--config";
		*next = target->config;
	}
	posix_spawn_file_actions_init(&actions);
	/* Onto itself, which clears close-on-exec. */
	posix_spawn_file_actions_adddup2(&actions, fd, fd);
	/* Nothing that a library prints may get into our output. */
	posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
	error = posix_spawn(pid, path, &actions, NULL, (char **)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	return -error;
}

int private_replay_start(const struct target *target, pid_t *pid)
{
	int ends[2];
	int result;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	result = spawn(target, ends[1], pid);
	close(ends[1]);
	if (result == 0)
		return ends[0];
	close(ends[0]);
	return result;
}

int private_replay_end(pid_t pid)
{
	int status = 0;

	while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
		;
	return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}
