/* capture.h: strobes the trace units for a while, into a perf.data. It blocks. */
#pragma once

#include <stdatomic.h>

#include "etm/code_files.h"
#include "etm/perf_session.h"

struct etm_capture {
	/* Set by the caller; .burst_ns and .burst_bytes bound it. */
	struct etm_settings settings;
	int fd;
	/* As in struct etm_opener. */
	int client_fd;
	struct code_files *files;
	/* Make way if perf or simpleperf starts. */
	bool polite;
	/* Another thread may set it to end the capture at the next slice. */
	atomic_bool stop;
	/* Called once the events are open. */
	void (*opened)(void *owner);
	void *owner;

	struct perf_session_report session;
	/* Not empty if the kernel's code could not be had. */
	char kernel_fault[256];
	bool yielded;
	bool throttled;
	bool full;
	/* Some CPU gave refusals and no trace. */
	bool refused;
	/* Why trace could no longer be fetched: -EUSERS for a VM, else the opener has ended. */
	int ring_error;
	/* perf_event_max_sample_rate, which the kernel lowers if PMU interrupts take long. */
	uint64_t sample_limit_before, sample_limit;
};

/* On failure capture->session has the cause and the remedy. */
int etm_capture_run(struct etm_capture *capture);
