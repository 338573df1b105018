/* private_replay.h: runs hyptraced-replay on a capture, for this process alone. */
#pragma once

#include <sys/types.h>

#include "verb.h"

/* Returns the connection to it, or -errno. It ends when that is closed. */
int private_replay_start(const struct target *target, pid_t *pid);

/* After the close. Returns its exit status, or minus the signal that killed it. */
int private_replay_end(pid_t pid);
