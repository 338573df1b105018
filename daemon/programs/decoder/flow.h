/* flow.h: follows the library's elements, for each trace ID, into steps and runs. */
#pragma once

#include <opencsd/c_api/opencsd_c_api.h>

#include "programs/decoder/run.h"
#include "programs/decoder/tally.h"

/* Instructions that ran, from @start up to but without @end. */
struct range {
	uint64_t start;
	uint64_t end;
	uint32_t instructions;
	uint8_t last_size;
	uint8_t last_subtype; /* ocsd_instr_subtype */
	bool taken;
};

struct stream {
	uint32_t configr;
	uint32_t tid;
	/* Whose addresses these are: @tid, or GUEST_THREAD. */
	uint32_t space;
	struct region region;
	/* The last range waits here for the next, which tells where it led. */
	bool waiting;
	struct step step;
	struct branch branch;
};

#define VCPU_LIMIT 1024

/* Starts zeroed, but for the two pointers. */
struct flow {
	struct regions *regions;
	struct tally *tally;
	struct stream streams[TRACE_ID_LIMIT];

	/* The library's index into the trace runs on across jobs, which tells its errors apart. */
	ocsd_trc_index_t index;
	ocsd_trc_index_t error_index;

	/* The newest VCPU_LIMIT of the threads that were ever seen in a guest's kernel. */
	uint32_t vcpus[VCPU_LIMIT];
	size_t vcpu_count;

	/* The trace ID whose branches are kept for a join, or 0. */
	uint8_t followed;
	struct run run;
	/* A kernel window goes on into the interrupt that pauses it: the run before that. */
	bool interrupted;
	struct run before_interrupt;
};

void flow_begin(struct flow *flow, const struct job *job, const struct trace_unit *units,
		size_t unit_count, bool follow);

/* The library has given up on the trace at hand. */
void flow_fail(struct flow *flow);

/* Returns the run that the window's pause should match. */
const struct run *flow_end(struct flow *flow);

static inline const struct region *flow_region(struct flow *flow, struct stream *stream,
					       uint64_t address)
{
	if (!region_holds(&stream->region, address))
		stream->region = regions_find(flow->regions, stream->space, address);
	return &stream->region;
}

void flow_range(struct flow *flow, uint8_t trace_id, const struct range *range);

/* The library's callbacks; the context is a struct flow. */
ocsd_datapath_resp_t flow_element(const void *context, ocsd_trc_index_t index, uint8_t trace_id,
				  const ocsd_generic_trace_elem *element);
uint32_t flow_read_code(const void *context, ocsd_vaddr_t address, ocsd_mem_space_acc_t space,
			uint8_t trace_id, uint32_t size, uint8_t *out);
