/*
 * spool.h: profiles on disk. Each save adds one file of profile_json.h for each build
 * id, named SEQUENCE-BUILDID.json; the oldest go when the quota is passed.
 */
#pragma once

#include <dirent.h>
#include <limits.h>

#include "profile/profile_json.h"

#define SPOOL_FILE_LIMIT 4096

struct spool {
	char folder[PATH_MAX];
	uint64_t quota_bytes;
	uint64_t used_bytes;
};

/* Starts zeroed. */
struct spool_cursor {
	struct profile_json_reader reader;
	struct dirent **names;
	int count;
	int next;
	FILE *file;
};

/* Saves each binary that has a build id, and takes it out of @store. 0 or -errno. */
int spool_save(struct spool *spool, struct profile_store *store);

/* Adds the binaries of the spool to @store, with their totals and nothing else. */
void spool_list(const struct spool *spool, struct profile_store *store);

/* Adds a slice of the profile of @id to cursor->reader.store. False when it is whole. */
bool spool_load(const struct spool *spool, const struct build_id *id, struct spool_cursor *cursor);
void spool_cursor_close(struct spool_cursor *cursor);
