/* perf_unpack.h: makes a plain perf.data of one that perf or simpleperf recorded with -z. */
#pragma once

#include <stdbool.h>

#define PERF_UNPACK_LIMIT_BYTES (16ULL << 30)

/*
 * Returns an unnamed file, or -errno: -EFBIG past the limit, or for a bomb. If the
 * records are damaged it holds those before, and *@cut is set.
 */
int perf_unpack(int fd, bool *cut);
