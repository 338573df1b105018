/*
 * exit_times.h: histograms in the buckets of kvm_account.h. They are coarser than
 * core/histogram.h, within 6.25%, because the kernel holds one for each vCPU and reason.
 */
#pragma once

#include "core/histogram.h"
#include "kvm_account.h"

struct exit_times {
	uint64_t buckets[ACCOUNT_BUCKETS];
};

/* Nearest-rank, and never above @max_ns. */
struct quantiles exit_times_quantiles(const struct exit_times *times, uint64_t max_ns);
