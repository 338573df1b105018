/* private_replay.h: runs hyptraced-replay on a capture, for this process alone. */
#pragma once

#include "common/process.h"
#include "verb.h"

/* Returns the connection to it, or -errno. Close that, then process_wait(). */
int private_replay_start(const struct target *target, pid_t *pid);
