/* profile_diff.h: the verb diff, where both sides are profiles. */
#pragma once

#include <jansson.h>

#include "verb.h"

/* Both are what saved_snapshot_load() gave. */
bool profile_diff_applies(const json_t *before, const json_t *after);

/* @threshold is the least change of a share, as a part of it, that counts. Returns the status. */
int profile_diff(const struct invocation *invocation, double threshold, const json_t *before,
		 const json_t *after);
