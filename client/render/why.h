/* why.h: draws a reply of the method Why. */
#pragma once

#include <jansson.h>

void why_print(const json_t *why);

/* Those that an incident holds, each after an empty line. */
void why_print_stored(const json_t *incident);
