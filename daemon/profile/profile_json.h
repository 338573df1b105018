/*
 * profile_json.h: a whole profile as lines of JSON, for the spool and for merging.
 * An object opens each binary and arrays follow, so files merge by being joined.
 */
#pragma once

#include "core/buffer.h"
#include "profile/store.h"

#define EXCHANGE_LINE_LIMIT_BYTES 32768

/* Starts zeroed but for @store. */
struct exchange_reader {
	struct store *store;
	uint32_t binary;
	uint64_t lines;
	/* Lines that are cut, too long, of another version or of no binary. */
	uint64_t odd_lines;
};

/* A store's contents by binary, so that writing many binaries walks it only once. */
struct exchange_index {
	const struct store *store;
	struct exchange_part *parts;
	size_t count;
};

/* Of every binary, or of @only. It holds until something is added to @store. */
struct exchange_index exchange_index_new(const struct store *store,
					 const struct store_binary *only);
void exchange_index_free(struct exchange_index *index);

void exchange_write(struct buffer *out, const struct exchange_index *index,
		    const struct store_binary *binary);

bool exchange_matches(const char *head, size_t length);

/* Adds at most @limit lines of @file to the store. False once the file has ended. */
bool exchange_read(struct exchange_reader *reader, FILE *file, size_t limit);
