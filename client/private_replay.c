#include "private_replay.h"

#include <errno.h>
#include <sys/socket.h>

static const char **add_option(const char **next, const char *name, const char *value)
{
	if (value) {
		*next++ = name;
		*next++ = value;
	}
	return next;
}

int private_replay_start(const struct target *target, pid_t *pid)
{
	CLEANUP(cleanup_free) const char **arguments = NULL;
	char number[PROCESS_NUMBER_BYTES];
	const char **next;
	size_t more = 0;

	while (target->more_files && target->more_files[more])
		more++;
	next = arguments = calloc(2 * (more + OPTION_LIMIT), sizeof(*arguments));
	if (!arguments)
		return -ENOMEM;
	*next++ = "hyptraced-replay";
	next = add_option(next, "--replay", target->file);
	for (size_t i = 0; i < more; i++)
		next = add_option(next, "--replay", target->more_files[i]);
	next = add_option(next, "--client", number);
	next = add_option(next, "--symfs", target->symfs);
	next = add_option(next, "--binary", target->binary);
	next = add_option(next, "--btf", target->btf);
	add_option(next, "--config", target->config);
	return process_start(arguments, SOCK_STREAM, number, pid);
}
