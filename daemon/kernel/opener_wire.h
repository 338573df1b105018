/*
 * opener_wire.h: what the daemon and hyptraced-opener say to each other, on a
 * SOCK_SEQPACKET connection. For each request the opener sends its descriptors,
 * in messages of one byte, then one answer. It exits when the daemon hangs up.
 */
#pragma once

#include <sys/types.h>

#include "common/util.h"

#define OPENER_SOCKET "/run/hyptraced-opener.sock"
#define OPENER_ETM_SOCKET "/run/hyptraced-etm.sock"
/* A daemon that runs the opener as its child may choose the opener's folder. */
#define OPENER_DIR_VARIABLE "HYPTRACED_OPENER_DIR"
#define OPENER_VERSION 2

#define OPENER_NAME_BYTES 48
#define OPENER_REQUEST_BYTES 4096
#define OPENER_ANSWER_BYTES 16384
#define OPENER_ANSWER_FDS (4 * CPU_LIMIT)

/* Both are sent up to the end of the part of @body that is used. */
struct opener_wire_request {
	uint64_t version;
	char item[OPENER_NAME_BYTES];
	unsigned char body[OPENER_REQUEST_BYTES];
};

struct opener_wire_answer {
	int64_t error;
	char message[256];
	unsigned char body[OPENER_ANSWER_BYTES];
};

/* The item "el2": the request is empty; a cycle counter for each CPU listed here. */
struct opener_el2_answer {
	/* How fast cycles go by, for machines with no cpufreq; 0 if unknown. */
	uint64_t measured_khz;
	uint16_t cpus[CPU_LIMIT];
};
