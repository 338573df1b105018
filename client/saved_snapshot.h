/* saved_snapshot.h: the snapshot that a file stands for: JSON, or a capture to replay. */
#pragma once

#include <jansson.h>

#include "verb.h"

/* Of the JSON, unpacked. */
#define SNAPSHOT_LIMIT_BYTES (64 << 20)
/* A value of three bytes can take 250 in memory, so their number has a limit of its own. */
#define SNAPSHOT_LIMIT_VALUES 1000000

/* @path may be gzipped, or "-". @target gives a replay its options. NULL, having said why. */
json_t *saved_snapshot_load(const struct target *target, const char *path);

/* Where the snapshot of a profile has the list that ProfileFunctions gives. */
#define SNAPSHOT_FUNCTIONS "profile_functions"
