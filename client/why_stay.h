/* why_stay.h: `why --stay`. */
#pragma once

#include "verb.h"

/* True if the options ask about a stay. */
bool why_is_of_stay(const struct invocation *invocation);

/* Returns the exit status. */
int why_stay_run(const struct invocation *invocation);
