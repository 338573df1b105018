/* settings.h: the section [etm] of the configuration. */
#pragma once

#include "core/setting.h"
#include "kernel/opener_etm.h"

struct etm_settings {
	bool enabled;
	int scope;
	char cgroup[256];
	uint64_t pid;
	char cpus[256];
	bool beside_guests;
	int strobing;
	char sink[32];
	uint64_t window_cycles;
	uint64_t period_cycles;
	uint64_t timed_window_ns;
	uint64_t slice_ns;
	uint64_t burst_ns;
	uint64_t interval_ns;
	uint64_t burst_bytes;
	uint64_t ring_bytes;
	uint64_t deadline_ns;
	bool quick;
	uint64_t spool_quota_bytes;
	uint64_t spool_interval_ns;

	/* No key: the collector sets it in the copy for one burst. */
	bool skip_pulse;
};

extern const struct setting_table etm_setting_table;

/* By enum scope and enum strobing; each ends with NULL. */
extern const char *const scope_names[], *const strobing_names[];
