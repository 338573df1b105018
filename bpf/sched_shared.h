/* sched_shared.h: the maps of sched.bpf.c, as the daemon and kvm.bpf.c see them too. */
#pragma once

#include "sched_state.h"

#define WATCH_FILTER 4096

/* The one value of the map "watching". */
struct sched_control {
	uint64_t lost_notices;
	/* Watched threads by the low bits of their id, which spares the others a hash lookup. */
	uint32_t filter[WATCH_FILTER];
	/* Of the map "watches". */
	struct slot_table slots;
};

/* A record of the ring "troubles". */
struct sched_notice {
	struct task_id task;
	uint64_t least_ns;
	struct ended ended;
	uint32_t state;
};
