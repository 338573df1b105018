/* event.h: one event of the hypervisor's ring, whichever source gave it. */
#pragma once

#include "core/hyp_detail.h"

enum hyp_event_type {
	HYP_ENTER,
	HYP_EXIT,
	/* Android logs these inside a stay, where upstream has a reason at its start. */
	HYP_HCALL,
	HYP_SMC,
	HYP_MEM_ABORT,
	HYP_OTHER,
	HYP_LOST,
	/* Of our own recordings; its name is all of its text. See call_lines.h. */
	HYP_CALL_LINE,
};

enum hyp_reason {
	HYP_REASON_NONE, /* the source has none */
	HYP_REASON_NAMED, /* not one of these: see the event's name */
	HYP_REASON_HVC,
	HYP_REASON_SMC,
	HYP_REASON_SYS,
	HYP_REASON_PSCI,
	HYP_REASON_HOST_ABORT,
	HYP_REASON_GUEST_EXIT,
	HYP_REASON_ERET_HOST,
	HYP_REASON_ERET_GUEST,
	HYP_REASON_COUNT,
};

#define HYP_NAME_BYTES 48
#define HYP_CALL_LINE_BYTES 224

struct hyp_event {
	/* As the source has it: the model undoes jumps of 2^59. HYP_LOST has none. */
	uint64_t time_ns;
	/* The hypercall's or SMC's number; for HYP_LOST the count, or UNKNOWN. */
	uint64_t value;
	/* Of a HYP_OTHER event, or of HYP_REASON_NAMED. Borrowed, and has no NUL. */
	const char *name;
	uint32_t name_length;
	uint32_t cpu; /* below CPU_LIMIT */
	uint32_t vcpu; /* the vCPU's thread, or 0 */
	uint32_t resolution_ns; /* of time_ns */
	enum hyp_event_type type;
	enum hyp_reason reason;
	/* The source has a vcpu field, be it 0. */
	bool names_vcpus;
	/* An enum hyp_detail. Unless it is DETAIL_NONE, each argument is set, if to UNKNOWN. */
	uint8_t detail;
	uint64_t arguments[HYP_ARGUMENTS];
};

/* All that matters of an enter or an exit, which nearly every event is. */
struct hyp_edge {
	uint64_t time_ns;
	uint32_t vcpu;
	uint8_t reason; /* enum hyp_reason */
	bool enters;
};

static inline enum hyp_event_type hyp_type_of_detail(enum hyp_detail detail)
{
	if (detail == DETAIL_HCALL)
		return HYP_HCALL;
	if (detail == DETAIL_SMC)
		return HYP_SMC;
	return detail == DETAIL_ABORT ? HYP_MEM_ABORT : HYP_OTHER;
}
