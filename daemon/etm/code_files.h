/*
 * code_files.h: holds open the code that a live burst may have run, so that it can
 * be decoded after its process, its container or its file has gone.
 */
#pragma once

#include "formats/perf_record.h"
#include "kernel/opener_etm.h"
#include "profile/image.h"

#define CODE_FILE_LIMIT 2048

struct code_files;

struct code_files *code_files_new(void);
void code_files_free(struct code_files *files);

/* Keeps a copy of @fd, the file of inode @inode. Returns its build id. */
struct build_id code_files_add(struct code_files *files, int fd, uint64_t inode);

/* True if it holds this code, or found the same build under the mapping's path. */
bool code_files_seek(struct code_files *files, const struct code_mapping *mapping);

/* Takes @fd, the opener's copy of the kernel. NULL if it cannot be read. */
const struct etm_kernel *code_files_add_kernel(struct code_files *files, int fd);

/* The name under which image @index of the kernel is mapped. */
void code_files_kernel_path(const struct etm_kernel *kernel, size_t index,
			    char path[IMAGE_PATH_BYTES]);

/* A code_finder whose owner is a struct code_files. */
int code_files_open(void *files, struct image *image, struct code *code);
