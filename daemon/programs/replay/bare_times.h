/* bare_times.h: what the times of a text count, if they are whole numbers with no unit. */
#pragma once

#include "common/util.h"

/* With this line a user vouches for nanoseconds. */
#define BARE_TIMES_BANNER "# clock: boot"

/* True only if @head, the text's start, proves it. */
bool bare_times_are_ns(const char *head, size_t length);
