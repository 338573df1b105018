/*
 * recording.h: turns a perf.data into decoded windows. A live burst is a
 * perf.data in memory, so it goes the same way as a file. It blocks.
 */
#pragma once

#include "etm/decoder_link.h"
#include "formats/perf_file.h"

struct recording_reader {
	struct decoder_options decoder;
	/* Takes each window; false stops the reading. */
	bool (*take)(void *owner, const struct etm_window *window);
	void *owner;

	/* Set by recording_read(). */
	struct recording_summary summary;
	char error[256];
};

/* On failure, reader->error names the cause and the remedy. */
int recording_read(struct recording_reader *reader, int fd);

/* The same, where @fd is already open as @file. */
int recording_read_file(struct recording_reader *reader, struct perf_file *file, int fd);
