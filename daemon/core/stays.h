/* stays.h: what the hypervisor's trace tells of vCPUs, for the collector that lists the VMs. */
#pragma once

#include "core/activity.h"
#include "core/histogram.h"
#include "core/span.h"
#include "core/window.h"

struct hyp_stay_sums {
	uint64_t stays;
	uint64_t hyp_ns;
	uint64_t guest_exits; /* vCPUs only */
	uint64_t guest_ns; /* vCPUs only */
	uint64_t max_stay_ns;
};

/* Of one reason, vCPU or VM in one window. */
struct hyp_part {
	struct hyp_stay_sums sums;
	double hyp_share;
	double guest_share;
	double stays_per_second;
	struct quantiles lengths;
};

#define STORY_SPANS 8

/* A stay and what is needed to explain it, which the rings would soon overwrite. */
struct stay_story {
	struct span stay;
	/* The last spans of its CPU before its own, newest first; the events inside it too. */
	struct span earlier[STORY_SPANS];
	size_t earlier_count;
	bool host_known;
	struct other_thread host;
};

/* As of the last report of the collector "hyp". */
struct stay_source {
	void *self;
	/* The traced vCPU that ran next after @tid, or first for 0; 0 at the end. */
	uint32_t (*next_vcpu)(void *self, uint32_t tid);
	/* Adds @tid to @parts, and its stays' lengths to @lengths. False if it was not traced;
	 * with no @parts it tells just that. */
	bool (*add_vcpu)(void *self, uint32_t tid, struct hyp_part parts[WINDOW_COUNT],
			 struct histogram *lengths);
	uint64_t (*evicted_vcpus)(void *self);
	/* Those of the longest stays, and of each recent second's; NULL past the last @index. */
	const struct stay_story *(*story)(void *self, size_t index);
};
