/* draft.h: a file that appears under its name only once it is whole. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "common/util.h"

/* Starts zeroed. */
struct draft {
	/* Beside the file to be; empty while there is none. */
	char path[PATH_MAX];
};

/* Returns a descriptor, which is the caller's, or -errno. Two drafts of one path do not mix. */
int draft_open(struct draft *draft, const char *path, mode_t mode);
int draft_publish(struct draft *draft, const char *path);

/* Removes it, unless it was published. A signal handler may call this. */
void draft_discard(struct draft *draft);

/*
 * Makes or replaces @path, mode 0600. If @durable, a power cut too leaves the old
 * file or the new; that waits for the disk.
 */
int draft_save(const char *path, const void *data, size_t size, bool durable);

/* Removes the drafts that a crash left in @folder, in which nobody else may be writing. */
void draft_sweep(const char *folder);
