/* collector.h: the etm domain's table of operations, and its way in for a replay. */
#pragma once

#include "core/collector.h"

extern const struct collector_ops etm_collector;

struct perf_file;

struct etm_replay {
	/* For messages. */
	const char *name;
	/* Called with each window's time, before the window is added. */
	void (*advance)(void *owner, uint64_t time_ns);
	void *owner;
	/* Reads a perf.data that has tracepoints and no branches. */
	int (*read_tracepoints)(void *owner, struct perf_file *file, int fd);
	/* It is known to be cut short, though what is left may not show it. */
	bool cut;
	/* Counts the windows, samples or lines that were taken. */
	uint64_t events;
};

/* Each reads the whole of @fd, logs its own warnings and errors, and gives 0 or -errno. For a
 * perf.data that perf_unpack() must see first it says nothing, and gives -ENOTSUP. */
int etm_replay_recording(void *collector, int fd, struct etm_replay *replay);
int etm_replay_profiles(void *collector, int fd, struct etm_replay *replay);

/* Before any input: keeps all of this binary, as Profile names it, at the cost of the others. */
void etm_replay_want(void *collector, const char *binary);

/* After the last input. */
void etm_replay_end(void *collector);
