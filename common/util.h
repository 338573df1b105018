/* util.h: the few macros that every file uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL

/* A number that the source cannot tell. It is shown as null, never as 0. */
#define UNKNOWN UINT64_MAX
/* A time that never comes. */
#define NEVER UINT64_MAX

/* CPU numbers from here up are refused. */
#define CPU_LIMIT 4096

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(string, first) __attribute__((format(printf, string, first)))
/* Keeps a rare case out of the function that runs for each event. */
#define COLD __attribute__((cold, noinline))
#define CLEANUP(function) __attribute__((cleanup(function)))

/* Hands a pointer or descriptor on, past its local's clean-up. */
#define TAKE_PTR(pointer)                            \
	({                                           \
		__typeof__(pointer) taken = pointer; \
		(pointer) = NULL;                    \
		taken;                               \
	})
#define TAKE_FD(fd)             \
	({                      \
		int taken = fd; \
		(fd) = -1;      \
		taken;          \
	})

static inline void cleanup_free(void *pointer)
{
	free(*(void **)pointer);
}

static inline void cleanup_close(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline void cleanup_fclose(FILE **file)
{
	if (*file)
		fclose(*file);
}

/* NAN, shown as null, if either side is unknown or there is no whole. */
static inline double ratio(uint64_t part, uint64_t whole)
{
	if (part == UNKNOWN || whole == UNKNOWN || !whole)
		return __builtin_nan("");
	return (double)part / (double)whole;
}
