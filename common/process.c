#include "common/process.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/file.h"

int process_start(const char *const *arguments, int type, char *number, pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	char path[PATH_MAX];
	int result = file_find_program(path, sizeof(path), arguments[0]);
	int ends[2];

	*pid = 0;
	if (result || socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) < 0)
		return result ?: -errno;
	if (number)
		snprintf(number, PROCESS_NUMBER_BYTES, "%d", ends[1]);

	posix_spawn_file_actions_init(&actions);
	/* Onto itself, this clears close-on-exec. */
	posix_spawn_file_actions_adddup2(&actions, ends[1], number ? ends[1] : STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
	result = posix_spawn(pid, path, &actions, NULL, (char **)arguments, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	if (!result)
		return ends[0];
	close(ends[0]);
	return -result;
}

int process_wait(pid_t pid)
{
	int status = 0;

	while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
		continue;
	return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

void process_kill(pid_t pid)
{
	if (pid && kill(pid, SIGKILL) == 0)
		process_wait(pid);
}
