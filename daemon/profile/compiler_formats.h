/* compiler_formats.h: one binary's profile, as each tool wants to read it. */
#pragma once

#include "core/buffer.h"
#include "profile/store.h"

#define PROFILE_FORMATS "autofdo, autofdo-offsets, llvm, llvm-ranges, bolt, pprof, folded or json"

enum {
	NEEDS_LINES = 1 << 0, /* its converter reads the binary's line tables */
	HAS_STACKS = 1 << 1,
	HAS_NAMES = 1 << 2,
};

struct profile_format {
	const char *name;
	/* Returns NULL, or why this binary has no such profile and what to do. */
	const char *(*write)(struct buffer *out, const struct profile_store *store,
			     const struct store_binary *binary);
	unsigned int flags;
};

/* Letter case does not matter. NULL if there is none of that name. */
const struct profile_format *profile_format_find(const char *name);

/* pprof.c */
const char *pprof_write(struct buffer *out, const struct profile_store *store,
			const struct store_binary *binary);
