#include "hyp/settings.h"

static const struct setting setting_rows[] = {
	SETTING(struct hyp_settings, "enabled", enabled, BOOL, "yes", "Whether to collect at all."),
	SETTING(struct hyp_settings, "ring_size", source.ring_bytes, SIZE, "510K",
		"The hypervisor's ring for each CPU, which must hold 100 ms of events at 16 bytes "
		"each. It is rounded down to a size that the kernel is sure to load: 765K at most "
		"with 4 KiB pages.",
		.min = 1024, .max = 1ULL << 30),
	SETTING(struct hyp_settings, "hypercalls", hypercalls, CHOICE, "on_request",
		"When to put kprobes round the kernel's hypercalls, which gives their names, times "
		"and callers and slows each one. on_request is during `record --hypercalls`.",
		.choices = (const char *const[]){ "on_request", "always", "never", NULL }),
	SETTING(struct hyp_settings, "events", source.events, TEXT, "",
		"The hypervisor's events to switch on, separated by spaces; empty for those that "
		"make up a stay. Others are counted under their own names."),
	SETTING(struct hyp_settings, "format", source.format, CHOICE, "auto",
		"auto has nanoseconds, from raw pages or from the ring itself through BPF, where "
		"the kernel allows. text never does, and costs far more.",
		.choices = (const char *const[]){ "auto", "text", NULL }),
	SETTING(struct hyp_settings, "el2_counter", el2_counter, BOOL, "yes",
		"Whether to count the cycles at EL2, which takes each CPU's cycle counter. It is "
		"given back under VHE."),
};
const struct setting_table hyp_settings_table =
	SETTING_TABLE("hyp", struct hyp_settings, setting_rows,
		      "Hypervisor residency, and where each VM's time goes.");
