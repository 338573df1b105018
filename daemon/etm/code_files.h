/*
 * code_files.h: holds open the code that a live burst may have run, so that it can
 * be decoded after its process, its container or its file has gone.
 */
#pragma once

#include "formats/perf_record.h"
#include "kernel/opener_etm.h"
#include "profile/image.h"

#define LIBRARY_LIMIT 2048

struct library;

struct library *library_new(void);
void library_free(struct library *library);

/* Keeps a copy of @fd, the file of inode @inode. Returns its build id. */
struct build_id library_add(struct library *library, int fd, uint64_t inode);

/* True if it holds this code, or found the same build under the mapping's path. */
bool library_seek(struct library *library, const struct perf_mapping *mapping);

/* Takes @fd, the opener's copy of the kernel. NULL if it cannot be read. */
const struct etm_kernel *library_add_kernel(struct library *library, int fd);

/* The name under which image @index of the kernel is mapped. */
void library_kernel_path(const struct etm_kernel *kernel, size_t index,
			 char path[IMAGE_PATH_BYTES]);

/* A code_finder whose owner is a library. */
int library_open(void *library, struct image *image, struct code *code);
