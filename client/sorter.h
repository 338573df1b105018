/* sorter.h: puts the lines of a recording, which come source by source, in time order. */
#pragma once

#include "saving.h"

/* Starts zeroed. It holds the last few seconds. */
struct sorter {
	struct sorted_line *lines;
	size_t count;
	size_t capacity;
	uint64_t added;
	uint64_t written;
	uint64_t latest_ns;
	uint64_t flushed_ns;
};

void sorter_cleanup(struct sorter *sorter);

/* @text has lines of a time, a space and the rest; it is changed. */
void sorter_add(struct sorter *sorter, char *text);

/* Writes the lines that no later one can come before; if @last, all up to @end_ns. */
void sorter_flush(struct sorter *sorter, struct saving *saving, uint64_t end_ns, bool last);
