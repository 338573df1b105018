/* decoder_link.h: starts the decoder, gives it jobs and answers its questions. It blocks. */
#pragma once

#include "etm/window.h"
#include "profile/address_spaces.h"

struct decoder_link;

struct decoder_options {
	/* Try the socket of hyptraced-decoder@.service before starting a child. */
	bool service;
	/* For a window of up to 256 KiB; longer ones get more in proportion. */
	uint64_t deadline_ns;
	/* If not 0, other processes' code is out of scope. */
	uint32_t only_pid;
	bool quick;
	struct code_finder finder;
};

struct decoder_job {
	struct job job;
	struct interval when;
	struct field_list units;
	struct field_list pauses;
};

/* Starts nothing yet. @input_fd, which holds the trace, and the rest are borrowed. */
struct decoder_link *decoder_link_new(const struct decoder_options *options, int input_fd,
				      struct address_spaces *spaces);
void decoder_link_free(struct decoder_link *link);

/*
 * Fills @findings, borrowed until the next call. -ETIMEDOUT if the decoder hung
 * and -EPIPE if it died or talked nonsense: the next job gets a new one. Any
 * other error means that none can be started.
 */
int decoder_link_run(struct decoder_link *link, struct decoder_job *job, struct findings *findings);

/* The function at @offset, as symbolizer_function() has it. The errors are the same. */
int decoder_link_name(struct decoder_link *link, uint32_t image, uint32_t offset,
		      struct function_share *share);
