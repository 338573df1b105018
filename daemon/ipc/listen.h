/* listen.h: makes a listening Unix socket at a path. */
#pragma once

/*
 * The path appears only once it accepts, with mode 0660. A socket that nobody
 * serves is replaced; anything else is left. Logs why it fails.
 */
int listen_at(const char *path);
