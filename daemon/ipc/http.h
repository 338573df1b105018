/* http.h: GET and HEAD of a few fixed paths, one request to a connection. */
#pragma once

#include "ipc/session.h"

/* As session_serve(). */
size_t http_serve(struct session *session, const char *input, size_t length, bool at_end,
		  struct buffer *out);
