/* bare_times.h: what the times of a text count, if they are whole numbers with no unit. */
#pragma once

#include "common/util.h"

/* With this line a user vouches for nanoseconds. */
#define BARE_TIMES_BANNER "# clock: boot"

enum bare_times { BARE_UNEXAMINED, BARE_TICKS, BARE_NS, BARE_EITHER };

/* By what @head, the text's start, shows. */
enum bare_times bare_times_examine(const char *head, size_t length);
