/* varlink.h: JSON calls in Varlink's shape, ended by NUL or by a newline. */
#pragma once

#include "ipc/session.h"

/* As session_serve(). */
size_t varlink_serve(struct session *session, const char *input, size_t length, bool at_end,
		     struct buffer *out);

/* Writes the next reply of the call under way. False if there is none yet. */
bool varlink_continue(struct session *session, struct buffer *out);
