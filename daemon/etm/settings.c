#include "etm/settings.h"

const char *const scope_names[] = { "user", "kernel", "both", NULL };
const char *const strobing_names[] = { "auto", "pulse", "cycles", "timed", NULL };

#define ROW(...) SETTING(struct etm_settings, __VA_ARGS__)

static const struct setting rows[] = {
	ROW("enabled", enabled, BOOL, "yes",
	    "Trace in bursts where there is CoreSight. `record --etm` works either way."),
	ROW("scope", scope, CHOICE, "user", "Trace user code, kernel code or both.",
	    .choices = scope_names),
	ROW("cgroup", cgroup, TEXT, "",
	    "Trace only this cgroup, such as system.slice/nginx.service."),
	ROW("pid", pid, NUMBER, "0", "Keep only this process's trace; 0 keeps all.",
	    .max = 1 << 22),
	ROW("cpus", cpus, TEXT, "",
	    "Trace these CPUs, such as 0-3,8; by default all but the isolated and nohz_full ones."),
	ROW("beside_guests", beside_guests, BOOL, "no",
	    "Trace while VMs run even where the core cannot filter guests out. A recording then "
	    "holds their control flow."),
	ROW("strobing", strobing, CHOICE, "auto",
	    "How windows are cut; auto takes the first of pulse, cycles and timed that works.",
	    .choices = strobing_names),
	ROW("sink", sink, TEXT, "",
	    "The sink to use, such as tmc_etr0; by default the kernel picks."),
	ROW("window", window_cycles, NUMBER, "0",
	    "The length of a window in cycles; 0 is 1000 for pulse and 20000 for cycles.",
	    .max = 100000000),
	ROW("period", period_cycles, NUMBER, "1050031",
	    "Cycles from one window to the next. It is raised if the kernel would throttle it.",
	    .min = 10000, .max = 1000000000),
	ROW("timed_window", timed_window_ns, DURATION, "100us",
	    "The length of a window under timed strobing.", .min = NS_PER_US, .max = NS_PER_S),
	ROW("slice", slice_ns, DURATION, "10ms",
	    "How often the rings are read, a shared sink moves on, and a timed window is taken.",
	    .min = NS_PER_MS, .max = NS_PER_S),
	ROW("burst", burst_ns, DURATION, "250ms",
	    "How long the events stay open. Nobody else can use CoreSight meanwhile.",
	    .min = NS_PER_MS, .max = 60 * NS_PER_S),
	ROW("interval", interval_ns, DURATION, "30s",
	    "The mean time between bursts; each wait is varied by up to a quarter.",
	    .min = 10 * NS_PER_MS, .max = 86400 * NS_PER_S),
	ROW("burst_size", burst_bytes, SIZE, "2M", "A burst ends early once it holds this much.",
	    .min = 64 << 10, .max = 64 << 20),
	ROW("ring_size", ring_bytes, SIZE, "128K",
	    "Each CPU's trace ring, rounded up to a power of two and to 8 pages.", .min = 4 << 10,
	    .max = 16 << 20),
	ROW("decoder_deadline", deadline_ns, DURATION, "10s",
	    "The time that the decoder has for each 256 KiB of a window.", .min = 100 * NS_PER_MS,
	    .max = 600 * NS_PER_S),
	ROW("quick_decode", quick, BOOL, "yes",
	    "Walk ordinary AArch64 trace with our own, faster code; no leaves it all to "
	    "libopencsd."),
	ROW("spool_quota", spool_quota_bytes, SIZE, "0",
	    "Disk for profiles that last across restarts; 0 keeps none.", .max = 1ULL << 34),
	ROW("spool_interval", spool_interval_ns, DURATION, "10min",
	    "How often the spool is written; also at each stop and each `profile`.",
	    .min = NS_PER_S),
};

const struct setting_table etm_setting_table =
	SETTING_TABLE("etm", struct etm_settings, rows,
		      "Windows of instruction trace, and the profiles made of them.");
