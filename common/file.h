/* file.h: small files, such as those of tracefs, sysfs and /proc. */
#pragma once

#include <sys/types.h>

#include "common/util.h"

/*
 * Reads at most @size - 1 bytes of the file that @format names, ends them with
 * NUL and drops one final newline. Returns their number or -errno.
 */
PRINTF(3, 4) ssize_t file_read(char *out, size_t size, const char *format, ...);

/* Writes @text in one call to a file that exists. */
PRINTF(2, 3) int file_write(const char *text, const char *format, ...);

PRINTF(1, 2) bool file_exists(const char *format, ...);

int file_write_all(int fd, const void *data, size_t size);

/* Makes or replaces @path, mode 0600: a crash leaves the old file or the new. */
int file_replace(const char *path, const void *data, size_t size);

/* Finds one of our other executables: beside this one, else where installed. */
int file_find_program(char *path, size_t size, const char *name);
