/* split_windows.h: finds where windows begin in one CPU's raw trace. */
#pragma once

#include "formats/perf_format.h"

/*
 * The length of the first window of @trace in the file @fd: up to the next place
 * where the trace unit was switched on. That shows as A-sync, Trace Info and
 * Trace On together; each alone also occurs within a window.
 */
uint64_t split_first_window(int fd, struct perf_section trace);
