/*
 * quick.h: walks A64 code by the packets that libopencsd has parsed, and gives a
 * flow the elements that the library's own decoder would.
 *
 * That decoder spends most of its time fetching instructions one by one. This
 * knows only ordinary trace: at speculation, AArch32, an overflow, damage, or code
 * that seems wrong it gives up, and the library decodes the window from its start.
 */
#pragma once

#include "programs/decoder/flow.h"

struct quick;

struct walker {
	struct quick *quick;
	uint8_t trace_id;
	bool waits_are_traced;
	enum { AWAIT_SYNC, AWAIT_INFO, WALKING } phase;
	bool has_context;
	bool has_address;
	/* The next address packet may lead anywhere. */
	bool may_jump;
	uint64_t address;
	/* An exception that waits for its return address. */
	bool excepting;
	bool returns_to_target;
	uint32_t exception;
};

struct quick {
	struct flow *flow;
	bool gave_up;
	struct walker walkers[TRACE_ID_LIMIT];
};

/* False if this unit's trace is never ordinary. */
bool quick_suits(const struct trace_unit *unit);

void quick_begin(struct quick *quick, const struct trace_unit *units, size_t count);

/* The library's packet sink; the context is a struct walker. */
ocsd_datapath_resp_t quick_packet(const void *context, ocsd_datapath_op_t operation,
				  ocsd_trc_index_t index, const void *packet);
