/* saving.h: a file that appears under its name only once it is whole. */
#pragma once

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

/* Each tells the user why it fails. "-" is standard output. */
bool saving_begin(struct saving *saving, const char *path);
/* For a file that others read as it is replaced: a link, pipe or device is refused. */
bool saving_begin_plain(struct saving *saving, const char *path);
bool saving_finish(struct saving *saving);

/* Removes what was not finished, as a signal that ends the process does. */
void saving_cleanup(struct saving *saving);

void saving_write(struct saving *saving, const void *data, size_t size);
