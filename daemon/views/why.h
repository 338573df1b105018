/* why.h: the one view that explains trouble, to socket users and to incidents alike. */
#pragma once

#include "core/buffer.h"
#include "views/hub.h"

extern const struct view_ops why_view;

/*
 * Writes a JSON object with, for each subject that had trouble since @from_ns, what the
 * method Why says of it now; or nothing, if none had. @self is the view.
 */
void why_write_troubles(void *self, uint64_t from_ns, struct buffer *out);
