/*
 * store.h: profiles, for each binary, in bounded memory. What was used least
 * recently goes first, and is counted. Offsets are those of execution.h.
 */
#pragma once

#include "core/table.h"
#include "profile/execution.h"
#include "profile/image.h"

struct store_limits {
	size_t binaries;
	size_t edges;
	size_t functions;
	size_t stacks;
	size_t stack_bytes;
};

/* For the daemon, 14 MB when full; and for a file or the spool. */
extern const struct store_limits store_live_limits, store_file_limits;

struct store_binary {
	/* Copies of a build share a profile, if their offsets and counts mean the same. */
	uint64_t key;
	/* Names it in the other tables, and is never used again. */
	uint32_t number;
	struct build_id build_id;
	struct layout layout;
	/* Or bytes of code; also in its functions. */
	uint64_t instructions;
	uint64_t joined_windows;
	/* The counts of all the edges that it ever had: what the store lacks of that is lost. */
	uint64_t edge_total;
	/* These are as in struct image. */
	bool kernel;
	bool counts_bytes;
	char anchor[32];
	char path[IMAGE_PATH_BYTES];
	char file[IMAGE_FILE_BYTES];
	char debug_file[IMAGE_FILE_BYTES];
	/* One of its names is store->wanted. */
	bool wanted;
};

enum edge_kind {
	EDGE_RANGE, /* from its first instruction to its last */
	EDGE_BRANCH, /* taken; one end may be OUTSIDE */
	EDGE_THROUGH, /* from the last instruction of a range to the one after it */
	EDGE_KINDS,
};

struct edge_key {
	uint32_t binary;
	uint32_t kind;
	uint32_t from;
	uint32_t to;
};

struct store_edge {
	struct edge_key key;
	uint64_t count;
};

struct store_function {
	uint32_t binary;
	uint32_t start;
	uint64_t size;
	uint64_t instructions;
	char name[FUNCTION_NAME_BYTES];
};

struct store_stack {
	uint64_t key;
	uint32_t binary;
	uint64_t count;
	uint64_t position;
};

struct profile_store {
	struct store_limits limits;
	/* If not empty, other binaries get an eighth of the room, and never push this one out. */
	char wanted[IMAGE_PATH_BYTES];
	/* Stands for those of them for which there was no row. */
	struct store_binary unlisted;
	struct table *binaries;
	struct table *edges;
	struct table *functions;
	struct table *stacks;
	uint32_t last_number;
	/* Goes up whenever a binary is looked up, as every change to a profile begins. */
	uint64_t version;
	uint64_t evicted_instructions;
	/* The stacks' contents, as a ring. */
	uint8_t *ring;
	size_t ring_bytes;
	uint64_t ring_written;
	uint64_t overwritten;
	uint64_t earlier_evictions;
};

struct profile_store *store_new(const struct store_limits *limits);
/* Empty, but for the sums of what @store has pushed out. */
struct profile_store *store_new_like(const struct profile_store *store);
void store_free(struct profile_store *store);

static inline void store_cleanup(struct profile_store **store)
{
	store_free(*store);
}

/* Finds or adds. The pointer holds until the next call. */
struct store_binary *store_binary(struct profile_store *store, const struct image *image);

/* The same for a binary of another store, whose sums it adds. */
struct store_binary *store_merge_binary(struct profile_store *store,
					const struct store_binary *other);

/* @name is a path, a file name, or the first 8 or more digits of a build id. */
bool store_names(const struct store_binary *binary, const char *name);
bool store_names_build(const struct store_binary *binary, const char *name);

static inline bool store_is_vmlinux(const struct store_binary *binary)
{
	return binary->kernel && strcmp(binary->path, "vmlinux") == 0;
}

static inline bool store_has_file_offsets(const struct store_binary *binary)
{
	return !binary->layout.text_size && !binary->kernel;
}

/* What ran in a range, in @binary's unit. */
static inline uint64_t store_edge_weight(const struct store_binary *binary,
					 const struct store_edge *range)
{
	return ((range->key.to - range->key.from) / (binary->counts_bytes ? 1 : 4) + 1ULL) *
	       range->count;
}

/* Ask before each of the three below. */
bool store_has_room(const struct profile_store *store, const struct store_binary *binary);

void store_add_edge(struct profile_store *store, struct edge_key key, uint64_t count);
void store_add_function(struct profile_store *store, uint32_t binary,
			const struct function_share *share);
void store_add_stack(struct profile_store *store, uint32_t binary, const struct stack *stack,
		     uint64_t count);
void store_add_execution(struct profile_store *store, const struct execution *execution);

void store_read_stack(const struct profile_store *store, const struct store_stack *kept,
		      struct stack *stack);

/* Of all binaries, also those that were pushed out. */
uint64_t store_instructions(const struct profile_store *store);

/* Binaries, functions, edges and stacks that were pushed out. */
uint64_t store_evictions(const struct profile_store *store);
