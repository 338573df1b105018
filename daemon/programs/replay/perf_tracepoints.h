/* perf_tracepoints.h: replays what `perf record -e` and `perf kvm stat record` have sampled. */
#pragma once

#include "formats/perf_file.h"
#include "programs/replay/replay.h"

/* @file is open on @fd, and at its first record. It reports why it fails. */
int replay_perf_tracepoints(struct replay *replay, struct perf_file *file, int fd);
