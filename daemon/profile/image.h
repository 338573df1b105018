/* image.h: a file of code that a recording names, and where its bytes are found. */
#pragma once

#include <string.h>

#include "common/build_id.h"
#include "profile/layout.h"

#define IMAGE_LIMIT 16384
#define NO_IMAGE UINT16_MAX
#define IMAGE_PATH_BYTES 512
#define IMAGE_FILE_BYTES 256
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

/* What a binary's .gnu_debuglink says; the name is empty if it has none. */
struct debug_link {
	uint32_t image;
	uint32_t crc;
	char name[256];
};

struct image {
	/* Of the path and build id, or of the path and inode where there is none. */
	uint64_t key;
	uint64_t inode;
	struct build_id build_id;
	bool kernel;
	/* Its instructions differ in length, and no trace counted them: bytes of code stand in. */
	bool counts_bytes;
	/* Known once the decoder has opened it. */
	struct layout layout;
	char path[IMAGE_PATH_BYTES];
	/* Where it and its debug file were found, if they were sought by name. */
	char file[IMAGE_FILE_BYTES];
	char debug_file[IMAGE_FILE_BYTES];
};

/*
 * Gives the code of @image as a new descriptor and describes it in @code; or
 * gives -1 and sets code->reason. It may fill in a build id that was unknown.
 */
struct code_finder {
	int (*open)(void *owner, struct image *image, struct code *code);
	void *owner;
	/* For image_open_debug(); with NULL, none is sought. */
	const char *debug_root;
};

uint64_t image_key(const char *path, const struct build_id *build_id, uint64_t inode);

/* For reading, and only if it is a regular file: a device is never opened. */
int image_open_regular(const char *path);

/* A code_finder whose owner is the name of the folder under which the code lies. */
int image_open_under(void *root, struct image *image, struct code *code);

/* Its separate debug file under @root, proved by the build id or else by the link's CRC; or -1. */
int image_open_debug(const char *root, struct image *image, const struct debug_link *link);

/* For the kernel itself, the symbol from which its mapping counts, or ""; else NULL. */
static inline const char *image_anchor(const struct image *image)
{
	size_t length = strlen(KERNEL_IMAGE);

	return strncmp(image->path, KERNEL_IMAGE, length) == 0 ? image->path + length : NULL;
}
