/* quota.h: which files of a folder go, so that the rest fit. */
#pragma once

#include "common/util.h"

struct quota {
	uint64_t bytes;
	size_t files;
	/* The newest file stays, whatever its size. */
	bool keeps_newest;
};

struct quota_file {
	uint64_t bytes;
	/* Of two kinds of file, the one that takes more gives way: neither pushes out the other. */
	bool second_kind;
	/* Set by quota_choose(). */
	bool goes;
};

/* @files are oldest first, and within a kind go in that order. Returns the bytes that stay. */
uint64_t quota_choose(struct quota quota, struct quota_file *files, size_t count);
