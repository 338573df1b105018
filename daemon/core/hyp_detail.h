/* hyp_detail.h: the arguments of a stay, or of an event inside one, for every reader and view. */
#pragma once

#include "common/util.h"

#define HYP_ARGUMENTS 3

/* All but the last are Android's events. */
enum hyp_detail {
	DETAIL_NONE,
	DETAIL_HCALL,
	DETAIL_SMC,
	DETAIL_ABORT,
	DETAIL_FFA,
	DETAIL_IDMAP,
	DETAIL_IDMAP_COMPLETE,
	DETAIL_ILLEGAL_TRAP,
	DETAIL_MEM_PROTECT,
	DETAIL_PROBED,
	DETAIL_COUNT,
};

enum { HCALL_ID, HCALL_INVALID };
enum { ABORT_ESR, ABORT_ADDRESS };
enum { PROBED_ID, PROBED_TID, PROBED_CALL_NS };

struct hyp_argument {
	/* In the event's format; NULL where one is unused. */
	const char *name;
	/* In Perfetto's message; 0 if that has none. */
	unsigned int field;
	/* A signed one is kept as its low 32 bits, as -1 would be UNKNOWN. */
	enum { ARGUMENT_DECIMAL, ARGUMENT_SIGNED, ARGUMENT_HEX } form;
	/* It tells of physical memory. */
	bool root_only;
	/* What some kernels print in place of @name; or NULL. */
	const char *alias;
};

struct hyp_detail_shape {
	const char *event;
	/* In Perfetto's FtraceEvent: two, as the kernel's system was renamed to hypervisor. */
	unsigned int messages[2];
	struct hyp_argument arguments[HYP_ARGUMENTS];
};

extern const struct hyp_detail_shape hyp_details[DETAIL_COUNT];
extern const unsigned int hyp_enter_messages[2], hyp_exit_messages[2];

/* DETAIL_NONE if that is no event of Android's with arguments. */
enum hyp_detail hyp_detail_named(const char *event, size_t length);

#define HYP_ARGUMENT_BYTES 24

void hyp_argument_print(const struct hyp_argument *argument, uint64_t value,
			char text[HYP_ARGUMENT_BYTES]);
