/* progress.h: how far a long replay has come, on standard error if that is a terminal. */
#pragma once

#include "programs/replay/replay.h"

/* Cheap enough for every few hundred events. It shows nothing in the first second. */
void progress_show(const struct replay *replay);

/* For a reader that maps its file: its share, from 0 to 1, in place of the bytes read. */
void progress_set(double share);

/* Wipes the line. */
void progress_end(void);
