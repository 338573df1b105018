/* branch_stacks.h: turns samples with branch stacks, as LBR and BRBE give, into what ran. */
#pragma once

#include "etm/decoder_link.h"
#include "formats/perf_file.h"
#include "profile/store.h"

struct branch_stack_reader {
	struct decoder_options decoder;
	/* Gets the ranges and branches. Functions are left to naming.h. */
	struct profile_store *store;
	/* Takes the counts, the miss and the call stack of each sample, which are borrowed. */
	void (*take)(void *owner, const struct findings *findings, uint64_t time_ns);
	void *owner;

	/* Set by branch_stacks_read(). */
	struct recording_summary summary;
};

void branch_stacks_read(struct branch_stack_reader *reader, struct perf_file *file);
