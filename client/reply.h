/* reply.h: reads values out of a reply by a path such as "total.stays". */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Borrowed; NULL if it is absent. */
json_t *reply_get(const json_t *object, const char *path);

/* NAN if it is null or absent, which every format_*() shows as "-". */
double reply_number(const json_t *object, const char *path);

const char *reply_text(const json_t *object, const char *path, const char *fallback);

/* The bytes of a reply's base64 field, followed by a NUL. Release them with free(). */
char *reply_bytes(const json_t *reply, const char *path, size_t *size);

/* @section is a domain's part of a snapshot; it has figures only if this is true. */
bool reply_is_collecting(const json_t *section);

/* A new array of @list's items, by the figure @key of their @window: most first, unknown last. */
json_t *reply_ranked(const json_t *list, const char *window, const char *key);
