/* remote.h: the hypervisor's folder in tracefs: finding it, setting it up, putting it back. */
#pragma once

#include "core/collector.h"

#define HYP_PATH_BYTES 256
#define HYP_EVENT_LIST_BYTES 160

struct hyp_remote {
	const char *name; /* within tracefs */
	bool android;
	char dir[HYP_PATH_BYTES];
	char events_dir[HYP_PATH_BYTES];
	/* The events that we switched on, with a space before and after each. */
	char events[HYP_EVENT_LIST_BYTES + 2];
	uint64_t size_kb;
};

/* False, with @status set to the cause and remedy, if there is none that we can use. */
bool hyp_remote_find(struct hyp_remote *remote, const char *tracefs, struct status *status);

/*
 * Sets the ring's size and the events, having saved what they were; tracing stays
 * off. @events is a list of names, or empty for those of a stay. False, with
 * @status set, if someone else is using the ring or it cannot be set up.
 */
bool hyp_remote_claim(struct hyp_remote *remote, const struct environment *environment,
		      uint64_t size_bytes, const char *events, struct status *status);

/* Switches our events on again where another program changed them; true if it had. */
bool hyp_remote_mend_events(const struct hyp_remote *remote);

/* Puts back what was saved, by this process or a killed one. Close the pipes first. */
void hyp_remote_restore(const struct environment *environment);

/*
 * The largest size up to @size_bytes that the kernel is sure to load, in KiB. It
 * budgets its page descriptors for whole pages but fills them less a header, and
 * oopses without hVHE when the two counts differ.
 */
uint64_t hyp_safe_ring_kb(uint64_t size_bytes, uint64_t page_bytes);
