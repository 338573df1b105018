/* mapping.h: a file's code in an address space, as mmap() put it there. */
#pragma once

#include "common/build_id.h"

#define NO_PID UINT32_MAX

/* A pid of NO_PID is the kernel. @path is borrowed. */
struct code_mapping {
	uint32_t pid;
	uint64_t start, length, offset;
	uint64_t inode;
	struct build_id build_id;
	const char *path;
};
