/* saving.h: a file that appears under its name only once it is whole. */
#pragma once

#include <jansson.h>
#include <limits.h>
#include <stdio.h>

#include "verb.h"

struct saving {
	FILE *file;
	const char *path;
	/* Empty if @path is written directly, as a pipe or a device is. */
	char partial[PATH_MAX];
	uint64_t bytes;
};

/* "-" is standard output. Both tell the user why they fail. */
bool saving_begin(struct saving *saving, const char *path);
bool saving_finish(struct saving *saving);

/* Removes what was not finished. */
void saving_cleanup(struct saving *saving);

void saving_write(struct saving *saving, const void *data, size_t size);

/* The bytes of a reply's base64 field, followed by a NUL. Release them with free(). */
char *reply_bytes(const json_t *reply, const char *path, size_t *size);

static inline void text_cleanup(char **text)
{
	free(*text);
}
