/* perf_session.h: every CPU's group, opened with the best strobing that the machine has. */
#pragma once

#include "core/buffer.h"
#include "etm/group.h"
#include "etm/settings.h"
#include "kernel/opener.h"

/* Under cycle-driven strobing, the windows from one arming to the next. */
#define PERF_SESSION_TRAIN 8

struct etm_opener {
	struct opener_call *call;
	/* The connection on which root asked for a recording, or -1. */
	int client_fd;
};

/* As opener_ask_and_wait(). */
struct opener_answer etm_opener_ask(struct etm_opener *opener, const struct etm_request *request);

/* How the opening went, for status. */
struct perf_session_report {
	/* 0; -EBUSY if someone else is tracing; -EUSERS if a guest could be; or another -errno. */
	int error;
	char reason[256];
	const char *remedy;

	enum strobing strobing;
	/* Why no better strobing is in use. */
	char why[256];
	uint64_t window_cycles;
	uint64_t period_cycles;
	uint32_t cpus;
	uint32_t own_sinks;
	bool ete;
};

/* Starts zeroed. */
struct perf_session {
	struct perf_session_report report;
	struct etm_request request;
	struct group *groups;
	size_t count;
};

/* The events are left disabled. Returns session->report.error. */
int perf_session_open(struct perf_session *session, const struct etm_settings *settings,
		      struct etm_opener *opener);
void perf_session_close(struct perf_session *session, struct etm_opener *opener);

/* Fetches trace from @cpu's ring. -EUSERS if it may hold a guest's. */
int perf_session_read(struct etm_opener *opener, uint32_t cpu, struct perf_section trace,
		      struct buffer *bytes);
