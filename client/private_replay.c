#include "private_replay.h"

#include <sys/socket.h>

int private_replay_start(const struct target *target, pid_t *pid)
{
	char number[PROCESS_NUMBER_BYTES];
	const char *arguments[10] = { "hyptraced-replay", "--replay", target->file, "--client",
				      number };
	const char **next = arguments + 5;

	if (target->symfs) {
		*next++ = "--symfs";
		*next++ = target->symfs;
	}
	if (target->config) {
		*next++ = "--config";
		*next = target->config;
	}
	return process_start(arguments, SOCK_STREAM, number, pid);
}
