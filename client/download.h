/* download.h: saves a file that the daemon sends in pieces. */
#pragma once

#include "connection.h"

/*
 * Calls @method and writes each reply's "data" to @path, or for "-" to standard
 * output. A file that was there is replaced only once the new one is whole.
 * Returns the last reply, with "bytes" added; or NULL, having said why.
 */
json_t *etm_download(struct connection *connection, const char *method, json_t *parameters,
		     const char *path);
