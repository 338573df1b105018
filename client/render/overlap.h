/* overlap.h: what the flight recorder adds to `why`. */
#pragma once

#include "connection.h"

/*
 * What overlapped the frame or fence of @why, a reply of the method Why, on its
 * path's CPUs and threads. NULL, in silence, if the daemon cannot tell.
 */
json_t *overlap_fetch(struct connection *connection, const json_t *why);

/* Prints nothing for NULL. */
void overlap_print(const json_t *overlap);

/* `why --vm NAME`. Returns the exit status. */
int why_vm(const struct invocation *invocation, const char *name);
