/* regions.h: from a thread's address to its code, by asking the daemon once a job. */
#pragma once

#include "etm/channel.h"
#include "programs/decoder/binary.h"

#define REGION_LIMIT 256
/* In place of a thread: the kernel of a virtual machine. */
#define GUEST_THREAD (NO_THREAD - 1)

struct region {
	uint64_t start;
	uint64_t size;
	/* Of @start. @bytes is NULL if there is no code, and @reason says why. */
	const uint8_t *bytes;
	uint32_t offset;
	uint32_t tid;
	uint16_t image;
	uint16_t reason;
};

/* Starts zeroed but for the channel. If the daemon goes away, the process exits. */
struct regions {
	struct channel *channel;
	struct region known[REGION_LIMIT];
	size_t found;
	struct binary *binaries[IMAGE_LIMIT];
	size_t binary_count;
	/* Names are wanted even of a binary that cannot be decoded against. */
	bool naming;
};

/* Between jobs: mappings may have changed. */
void regions_forget(struct regions *regions);

/* Asks for it, if it is new. @image is below IMAGE_LIMIT. */
const struct binary *regions_binary(struct regions *regions, uint32_t image);

struct region regions_find(struct regions *regions, uint32_t tid, uint64_t address);

static inline bool region_holds(const struct region *region, uint64_t address)
{
	return address - region->start < region->size;
}

static inline uint32_t region_offset(const struct region *region, uint64_t address)
{
	return region->offset + (address - region->start);
}

/* NULL if there is none. */
struct symbol *regions_symbol(const struct regions *regions, uint16_t image, uint32_t offset);
