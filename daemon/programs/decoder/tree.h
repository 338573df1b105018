/* tree.h: libopencsd's decoders for one set of trace units. */
#pragma once

#include "programs/decoder/flow.h"

/* Starts zeroed. */
struct tree {
	dcd_tree_handle_t handle;
	bool formatted;
	struct trace_unit units[TRACE_ID_LIMIT];
	size_t unit_count;
};

/* Makes it ready for a new record, and makes it anew if the units differ. */
bool tree_prepare(struct tree *tree, bool formatted, const struct trace_unit *units, size_t count,
		  struct flow *flow);

/* Decodes the job's trace from @fd into @flow. */
void tree_decode(struct tree *tree, int fd, const struct job *job, struct flow *flow);
