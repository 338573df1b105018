/* status.h: a collector's state, as `status` and `snapshot` both show it. */
#pragma once

#include <jansson.h>

/* The line "TITLE  state  provider", then the reason and remedy if there are any. */
void print_state(const char *title, const json_t *collector);

/* The line that says which machine or capture @reply is of, and for how long. */
void print_origin(const json_t *reply);
