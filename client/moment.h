/* moment.h: a time as our own output shows it, given back as an option. */
#pragma once

#include "connection.h"

/* A time is only as exact as its last digit. */
struct moment {
	uint64_t ns;
	uint64_t step_ns;
};

/*
 * Reads seconds since boot, as in "884.283046", or the daemon's time of day within the last 24
 * hours, as in "14:02:11.204". The option must be there. Returns 0, or an exit status and has
 * told the user why.
 */
int option_moment(const struct invocation *invocation, struct connection *connection,
		  const char *name, struct moment *moment);
