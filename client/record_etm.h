/* record_etm.h: `record --etm`. */
#pragma once

#include "verb.h"

/* Reads the options "output", "duration" and "scope". Returns the exit status. */
int record_etm(const struct invocation *invocation);
