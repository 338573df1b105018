/* inputs.h: several recordings and saved profiles, and folders of them, read as one. */
#pragma once

#include "programs/replay/replay.h"

#define INPUT_LIMIT 100000

/* In place of replay_run(); it opens each itself. @paths ends with NULL. */
int inputs_run(struct replay *replay, char *const *paths);

/* perf_data.c: reads replay->capture, whose content is @fd, and leaves the naming for later. */
int perf_data_read(struct replay *replay, int fd);
