/* redact.h: makes replies fit to publish, and finds the names that stay in them. */
#pragma once

#include <jansson.h>

/* Takes every kernel, code and guest address out of @value, in place. */
void redact_addresses(json_t *value);

/* A new object: for each kind of name that @value holds, an array of those names. */
json_t *redact_list_names(json_t *value);
