/* saving.h: a verb's output file, which appears only once it is whole. */
#pragma once

#include <stdio.h>

#include "common/draft.h"
#include "verb.h"

struct saving {
	FILE *file;
	const char *path;
	/* None if @path is written directly, as a pipe or a device is. */
	struct draft draft;
	uint64_t bytes;
};

/* From now on nothing is saved over an input of @target, which must last. */
void saving_protect(const struct target *target);

/* Each tells the user why it fails. "-" is standard output. */
bool saving_begin(struct saving *saving, const char *path);
/* For a file that others read as it is replaced: a link, pipe or device is refused. */
bool saving_begin_plain(struct saving *saving, const char *path);
bool saving_finish(struct saving *saving);

/* Removes what was not finished, as a signal that ends the process does. */
void saving_cleanup(struct saving *saving);

void saving_write(struct saving *saving, const void *data, size_t size);
