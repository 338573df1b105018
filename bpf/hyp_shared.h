/* hyp_shared.h: the maps of hyp.bpf.c, as the daemon sees them too. */
#pragma once

#include <stdint.h>

/* One read gives 8 KiB of text at most, and no line is under 45 bytes. */
#define STAMP_LIMIT 256

enum stamp_reason {
	STAMP_HVC,
	STAMP_SMC,
	STAMP_SYS,
	STAMP_PSCI,
	STAMP_HOST_ABORT,
	STAMP_GUEST_EXIT,
	STAMP_ERET_HOST,
	STAMP_ERET_GUEST,
	STAMP_OTHER,
};

/* One event, as it is about to be printed. */
struct stamp {
	uint64_t time_ns;
	uint64_t lost_events;
	uint32_t vcpu;
	/* Where in the text its name begins. */
	uint16_t offset;
	uint8_t reason;
	uint8_t is_exit;
};

/* A value of the map "batches", by CPU: the events of the read that is under way. */
struct stamp_batch {
	/* From the daemon: its process. Other readers' events are not ours. */
	uint32_t reader;
	uint32_t count;
	struct stamp stamps[STAMP_LIMIT];
};
