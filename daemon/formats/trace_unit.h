/* trace_unit.h: what a perf.data says of an ETMv4 or ETE, and a decoder must know. */
#pragma once

#include <stdint.h>

#define DEVARCH_IS_ETE(devarch) (((devarch)&0xffff) == 0x5a13)
#define CONFIGR_CONTEXT_ID (1U << 6)
#define CONFIGR_VMID (1U << 7)
#define CONFIGR_VMID_IS_CONTEXT (1U << 15)

/* One CPU's trace unit, by its registers. */
struct trace_unit {
	uint32_t trace_id;
	uint32_t configr;
	uint32_t idr0, idr1, idr2, idr8;
	uint32_t devarch;
};
