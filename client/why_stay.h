/* why_stay.h: `why --stay`. */
#pragma once

#include "connection.h"
#include "verb.h"

/* True if the options ask about a stay. */
bool why_is_of_stay(const struct invocation *invocation);

/* Returns the exit status. */
int why_stay_read_parameters(const struct invocation *invocation, struct connection *connection,
			     json_t *parameters);

void why_stay_print_next(const json_t *why, const struct target *target);
