/* group.h: one CPU's perf events and its two rings. */
#pragma once

#include <sys/uio.h>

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
	uint8_t *aux;
	size_t aux_bytes;

	/* As far as the ring has been read. */
	bool tracing;
	unsigned int resumes;
};

struct group_reader {
	/* @bytes is the whole record, and @record its parts. */
	void (*record)(void *owner, struct group *group, const struct perf_record *record,
		       const struct perf_event_header *bytes);
	/* The trace from @offset on, in two parts if the ring wrapped. */
	void (*trace)(void *owner, const struct group *group, uint64_t offset,
		      const struct iovec parts[2]);
	void *owner;
};

/*
 * Takes the descriptors and maps the rings. The opener must still be alive: the
 * drivers of shared sinks read the event's owner here, and oops if it is gone.
 * -ENOSR stands for the ENOMEM with which the CoreSight core refuses.
 */
int group_map(struct group *group, int *fds, size_t count, size_t aux_bytes);
void group_close(struct group *group);

void group_enable(const struct group *group, bool enabled);

/* Sets both periods going from now, for @windows resumes. The group must be disabled. */
void group_rearm(struct group *group, uint64_t resume_period, uint64_t pause_period,
		 unsigned int windows);

void group_drain(struct group *group, const struct group_reader *reader);
