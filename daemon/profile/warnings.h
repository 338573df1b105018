/* warnings.h: what a user must know of a profile that was written all the same. */
#pragma once

#include "profile/compiler_formats.h"

#define PROFILE_WARNING_LIMIT 7

struct profile_warning {
	char text[512];
};

/* Starts zeroed. */
struct profile_warnings {
	/* Of the counts of its ranges and branches; and of its call stacks. */
	double lost_share;
	uint64_t lost_stacks;
	size_t count;
	struct profile_warning items[PROFILE_WARNING_LIMIT];
};

/* For a binary of which some trace could not be decoded, for want of its file. */
void profile_warn_of_absence(struct profile_warnings *warnings, const struct store_binary *binary);

/* False if nothing at all is left of @binary's profile. */
bool profile_examine(struct profile_warnings *warnings, const struct profile_store *store,
		     const struct store_binary *binary, const struct profile_format *format);
