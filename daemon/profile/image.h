/* image.h: a file of code that a recording names, and where its bytes are found. */
#pragma once

#include "common/build_id.h"

#define IMAGE_LIMIT 16384
#define NO_IMAGE UINT16_MAX
#define IMAGE_PATH_BYTES 512
#define KERNEL_IMAGE "[kernel.kallsyms]"

/* Why there is no code at an address. */
enum miss_reason {
	MISS_NONE,
	MISS_UNMAPPED,
	MISS_NO_PROCESS,
	MISS_CHANGED,
	MISS_ANONYMOUS,
	MISS_NOT_FOUND,
	MISS_OTHER_BUILD,
	MISS_UNRELOCATED,
	MISS_NOT_CODE,
	MISS_GUEST,
	MISS_MISMATCH,
	MISS_OUT_OF_SCOPE,
	MISS_REASONS,
};

enum code_kind {
	CODE_ELF, /* locations are file offsets */
	CODE_VMLINUX, /* locations count from the symbol @anchor */
	CODE_COPY, /* text copied from the running kernel, with its lines of kallsyms */
};

struct code {
	uint32_t reason; /* MISS_NONE if a descriptor comes with it */
	uint32_t kind;
	char anchor[32];
	/* CODE_COPY only. */
	uint64_t address;
	uint64_t text_offset, text_size;
	uint64_t symbols_offset, symbols_size;
};

/* Where the linker put a binary; all 0 if unknown, as for CODE_COPY. */
struct layout {
	uint64_t base;
	uint64_t text_address;
	uint64_t text_offset;
	uint64_t text_size;
};

struct image {
	/* Of the path and build id, or of the path and inode where there is none. */
	uint64_t key;
	uint64_t inode;
	struct build_id build_id;
	bool kernel;
	/* Known once the decoder has opened it. */
	struct layout layout;
	char path[IMAGE_PATH_BYTES];
};

/*
 * Gives the code of @image as a new descriptor and describes it in @code; or
 * gives -1 and sets code->reason. It may fill in a build id that was unknown.
 */
struct code_finder {
	int (*open)(void *owner, struct image *image, struct code *code);
	void *owner;
};

uint64_t image_key(const char *path, const struct build_id *build_id, uint64_t inode);

/* For reading, and only if it is a regular file: a device is never opened. */
int image_open_regular(const char *path);

/* A code_finder whose owner is the name of the folder under which the code lies. */
int image_open_under(void *root, struct image *image, struct code *code);
