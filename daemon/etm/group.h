/* group.h: one CPU's perf events and their ring of records; the opener has that of trace. */
#pragma once

#include "etm/protocol.h"
#include "formats/perf_record.h"
#include "kernel/opener_etm.h"

struct group {
	uint32_t cpu;
	struct trace_unit unit;
	bool own_sink;
	struct etm_group opened;
	size_t event_count;
	int fds[EVENT_COUNT];
	uint64_t ids[EVENT_COUNT];
	struct perf_event_mmap_page *page;

	/* As far as the ring has been read. */
	bool tracing;
	unsigned int resumes;
	bool refused;
};

struct group_reader {
	/* @bytes is the whole record, and @record its parts. */
	void (*record)(void *owner, struct group *group, const struct perf_record *record,
		       const struct perf_event_header *bytes);
	/* Must fetch this trace before it returns: the kernel may then write over it. */
	void (*trace)(void *owner, const struct group *group, struct perf_section trace);
	void *owner;
};

/* Takes the descriptors and maps the ring of records. */
int group_map(struct group *group, int *fds, size_t count);
void group_close(struct group *group);

void group_enable(const struct group *group, bool enabled);

/* Sets both periods going from now, for @windows resumes. The group must be disabled. */
void group_rearm(struct group *group, uint64_t resume_period, uint64_t pause_period,
		 unsigned int windows);

void group_drain(struct group *group, const struct group_reader *reader);
