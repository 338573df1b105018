/* tree.h: libopencsd's decoders for one set of trace units. */
#pragma once

#include "programs/decoder/quick.h"

/* Starts zeroed but for @quick. With that it only parses packets, and @quick walks the code. */
struct tree {
	struct quick *quick;
	dcd_tree_handle_t handle;
	bool formatted;
	struct trace_unit units[TRACE_ID_LIMIT];
	size_t unit_count;
};

/* Makes it ready for a new record, and makes it anew if the units differ. */
bool tree_prepare(struct tree *tree, bool formatted, const struct trace_unit *units, size_t count,
		  struct flow *flow);

/* Decodes the job's trace from @fd into @flow. False if tree->quick gave up. */
bool tree_decode(struct tree *tree, int fd, const struct job *job, struct flow *flow);
