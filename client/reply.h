/* reply.h: reads values out of a reply by a path such as "total.stays". */
#pragma once

#include <jansson.h>

/* Borrowed; NULL if it is absent. */
json_t *reply_get(const json_t *object, const char *path);

/* NAN if it is null or absent, which every format_*() shows as "-". */
double reply_number(const json_t *object, const char *path);

const char *reply_text(const json_t *object, const char *path, const char *fallback);
