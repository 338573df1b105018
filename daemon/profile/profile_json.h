/*
 * profile_json.h: a whole profile as lines of JSON, for the spool and for merging.
 * An object opens each binary and arrays follow, so files merge by being joined.
 */
#pragma once

#include "core/buffer.h"
#include "profile/store.h"

#define PROFILE_JSON_LINE_LIMIT_BYTES 32768

/* Starts zeroed but for @store. */
struct profile_json_reader {
	struct profile_store *store;
	uint32_t binary;
	uint64_t lines;
	/* Lines that are cut, too long, of another version or of no binary. */
	uint64_t malformed_lines;
};

/* A store's contents by binary, so that writing many binaries walks it only once. */
struct profile_json_index {
	const struct profile_store *store;
	struct profile_json_part *parts;
	size_t count;
};

/* Of every binary, or of @only. It holds until something is added to @store. */
struct profile_json_index profile_json_index_new(const struct profile_store *store,
						 const struct store_binary *only);
void profile_json_index_free(struct profile_json_index *index);

void profile_json_write(struct buffer *out, const struct profile_json_index *index,
			const struct store_binary *binary);

bool profile_json_matches(const char *head, size_t length);

/* Adds at most @limit lines of @file to the store. False once the file has ended. */
bool profile_json_read(struct profile_json_reader *reader, FILE *file, size_t limit);
