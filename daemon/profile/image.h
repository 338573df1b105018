/* image.h: a file of code that a recording names, and where its bytes are found. */
#pragma once

#include "etm/protocol.h"
#include "profile/build_id.h"

#define IMAGE_PATH_BYTES 512
#define KERNEL_IMAGE "[kernel.kallsyms]"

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
