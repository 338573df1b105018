/* collector.h: the etm domain's table of operations, and its way in for a replay. */
#pragma once

#include "core/collector.h"

extern const struct collector_ops etm_collector;

struct etm_replay {
	/* For messages. */
	const char *name;
	/* Called with each window's time, before the window is added. */
	void (*advance)(void *owner, uint64_t time_ns);
	void *owner;
	/* Counts the windows or lines that were taken. */
	uint64_t events;
};

/* Each reads the whole of @fd, logs its own warnings and errors, and gives 0 or -errno. */
int etm_replay_recording(void *collector, int fd, struct etm_replay *replay);
int etm_replay_profiles(void *collector, int fd, struct etm_replay *replay);
