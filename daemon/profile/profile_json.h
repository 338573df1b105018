/*
 * profile_json.h: a whole profile as lines of JSON, for the spool and for merging.
 * An object opens each binary and arrays follow, so files merge by being joined.
 */
#pragma once

#include "core/buffer.h"
#include "profile/json_split.h"
#include "profile/store.h"

/* What is known of the binary whose records are being read. */
struct profile_json_section {
	struct store_binary *binary;
	uint64_t digest;
	/* UNKNOWN in a file of the first release, which can be checked only by its instructions. */
	uint64_t records_left;
	uint64_t instructions, instructions_met, edges_met;
	bool unaligned;
};

/* Starts zeroed but for @store. */
struct profile_json_reader {
	struct profile_store *store;
	/* Optional: of uint64_t, to notice a profile that comes again. */
	struct table *digests;
	uint64_t lines;
	/* Lines that are cut, too long, of another version or of no binary. */
	uint64_t malformed_lines;
	/* Profiles that end before all their records; and those that had come before. */
	uint64_t cut, repeated;

	uint64_t last_malformed;
	struct profile_json_section section;
	struct json_splitter splitter;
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

/* Adds at most @limit records of @file to the store. False once the file has ended. */
bool profile_json_read(struct profile_json_reader *reader, FILE *file, size_t limit);
