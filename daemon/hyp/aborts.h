/* aborts.h: the addresses on which the host faults into the hypervisor most. */
#pragma once

#include "core/field.h"

#define HYP_ABORT_ROWS 128
#define HYP_ABORTS_LISTED 16

struct hyp_abort {
	uint64_t address;
	uint64_t esr; /* of the last */
	/* Since it got its row, so never too many. */
	uint64_t aborts;
	/* With what the row's earlier addresses had: a newcomer is not the next to go. */
	uint64_t weight;
};

/* Starts zeroed. */
struct hyp_aborts {
	size_t count;
	struct hyp_abort rows[HYP_ABORT_ROWS];
};

void hyp_aborts_add(struct hyp_aborts *aborts, uint64_t address, uint64_t esr);

/* The first HYP_ABORTS_LISTED, most first, in @sorted. */
struct field_list hyp_aborts_list(const struct hyp_aborts *aborts, struct hyp_aborts *sorted);
