/* opener_etm.h: the requests and answers of the operation "etm", which has a unit of its own. */
#pragma once

#include "common/util.h"

#define ETM_PMU "/sys/bus/event_source/devices/cs_etm"
#define ETM_ATTR_BYTES 128
/* Of the ring of records. The daemon maps that, and never the ring of trace. */
#define ETM_DATA_BYTES (128U << 10)
#define ETM_PID_LIMIT 256
#define ETM_CODE_FD_LIMIT 1024
#define ETM_KERNEL_IMAGE_LIMIT 512

#define ETM_OPENER_REMEDY "Start hyptraced-etm.socket, and see journalctl -u 'hyptraced-etm@*'."

/* To go beyond [etm], a request comes with the connection of a client that is root. */
enum etm_operation {
	/*
	 * One CPU's events, disabled, in the order of enum etm_event; and struct etm_group.
	 * The opener keeps a ring of @size. -ENOSR stands for the ENOMEM with which the
	 * CoreSight core refuses that, and -EUSERS means that a guest could be traced.
	 */
	ETM_OPEN_GROUP,
	/* A file of struct etm_mapping for @pids, then the files that those number. */
	ETM_LIST_CODE,
	/* A file that begins with struct etm_kernel. */
	ETM_COPY_KERNEL,
	/* A file of @size bytes of @cpu's ring, from @offset; or -EUSERS. */
	ETM_READ_RING,
	/* Lets go of every ring, which holds its event open. */
	ETM_RELEASE_RINGS,
};

/* Best first. */
enum strobing { STROBING_AUTO, STROBING_PULSE, STROBING_CYCLES, STROBING_TIMED };

enum scope { SCOPE_USER, SCOPE_KERNEL, SCOPE_BOTH };

/* Timed strobing has the first two only. */
enum etm_event { EVENT_TRACE, EVENT_TRACKING, EVENT_RESUME, EVENT_PAUSE, EVENT_COUNT };

struct etm_request {
	uint32_t operation;
	uint32_t cpu;
	uint32_t strobing;
	uint32_t scope;
	uint64_t resume_period;
	uint64_t pause_period;
	uint64_t offset;
	uint64_t size;
	uint32_t beside_guests;
	char sink[32];
	/* Under /sys/fs/cgroup. */
	char cgroup[256];
	uint32_t pid_count;
	uint32_t pids[ETM_PID_LIMIT];
};

enum context_id { CONTEXT_NONE, CONTEXT_EL1, CONTEXT_EL2 };

struct etm_group {
	uint64_t attrs[EVENT_COUNT][ETM_ATTR_BYTES / 8];
	uint32_t context_id;
};

struct etm_mapping {
	uint64_t start, end, offset, inode;
	uint32_t pid;
	/* An index into the answer's descriptors; 0 if there is none. */
	uint32_t file;
	char path[512];
};

/* The offsets are into the file; the symbols are lines of /proc/kallsyms. */
struct etm_kernel_image {
	/* A module's name; for the kernel itself, which is first, the symbol at @address. */
	char name[64];
	uint64_t address;
	uint64_t text_offset, text_size;
	uint64_t symbols_offset, symbols_size;
};

struct etm_kernel {
	uint64_t count;
	struct etm_kernel_image images[ETM_KERNEL_IMAGE_LIMIT];
};
