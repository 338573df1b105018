#include "programs/decoder/regions.h"

/* Each holds a mapping and its symbols. */
#define KEPT_BINARY_LIMIT 128

void regions_forget(struct regions *regions)
{
	regions->found = 0;
	if (regions->binary_count < KEPT_BINARY_LIMIT)
		return;
	for (size_t i = 0; i < IMAGE_LIMIT; i++)
		binary_free(TAKE_PTR(regions->binaries[i]));
	regions->binary_count = 0;
}

static void ask(struct channel *channel, uint32_t type, const void *question, size_t size,
		void *answer, size_t answer_size)
{
	channel_queue(channel, type, question, size);
	if (channel_flush(channel, -1) || channel_expect(channel, type, answer, answer_size))
		_exit(EXIT_FAILURE);
}

static void ask_for_debug_file(struct channel *channel, struct binary *binary, uint32_t image)
{
	binary->link.image = image;
	ask(channel, MESSAGE_DEBUG, &binary->link, sizeof(binary->link), &image, 0);
	if (channel->fd >= 0)
		binary_add_debug_file(binary, TAKE_FD(channel->fd));
}

const struct binary *regions_binary(struct regions *regions, uint32_t image)
{
	struct binary **binary = &regions->binaries[image];
	struct image_layout said = { image };
	struct code code;

	if (*binary)
		return *binary;
	ask(regions->channel, MESSAGE_OPEN, &image, sizeof(image), &code, sizeof(code));
	*binary = binary_new(&code, TAKE_FD(regions->channel->fd));
	if (code.kind != CODE_COPY && (regions->naming || !(*binary)->reason) &&
	    !((*binary)->has_symbol_table && (*binary)->layout.lines == LINES_OWN))
		ask_for_debug_file(regions->channel, *binary, image);
	regions->binary_count++;
	said.layout = (*binary)->layout;
	channel_queue(regions->channel, MESSAGE_LAYOUT, &said, sizeof(said));
	return *binary;
}

/* Cuts @region down to the segment that holds @address, or to that one instruction. */
static void place(struct region *region, const struct binary *binary, uint64_t position,
		  uint64_t address)
{
	uint64_t before = address - region->start, after = region->size - before;

	for (size_t i = 0; i < binary->segment_count; i++) {
		const struct segment *segment = &binary->segments[i];
		uint64_t into = position - segment->position;

		if (into >= segment->size)
			continue;
		before = MIN(before, into);
		region->start = address - before;
		region->size = before + MIN(after, segment->size - into);
		region->offset = segment->offset + into - before;
		region->bytes = segment->bytes + into - before;
		return;
	}
	region->start = address;
	region->size = 2;
	region->reason = MISS_NOT_CODE;
}

static struct region locate(struct regions *regions, uint32_t tid, uint64_t address)
{
	struct location location = { 0, UINT64_MAX, 0, NO_IMAGE, MISS_GUEST };
	struct locate question = { address, tid };
	const struct binary *binary;
	struct region region;

	if (tid != GUEST_THREAD)
		ask(regions->channel, MESSAGE_LOCATE, &question, sizeof(question), &location,
		    sizeof(location));
	region = (struct region){ .start = location.start,
				  .size = location.end - location.start,
				  .tid = tid,
				  .image = location.image,
				  .reason = location.reason };
	if (region.reason || location.image >= IMAGE_LIMIT)
		return region;
	binary = regions_binary(regions, location.image);
	region.reason = binary->reason;
	if (!region.reason)
		place(&region, binary, location.offset + (address - location.start), address);
	return region;
}

struct region regions_find(struct regions *regions, uint32_t tid, uint64_t address)
{
	struct region *region;

	for (size_t i = 0; i < MIN(regions->found, REGION_LIMIT); i++) {
		region = &regions->known[i];
		if (region->tid == tid && region_holds(region, address))
			return *region;
	}
	region = &regions->known[regions->found++ % REGION_LIMIT];
	*region = locate(regions, tid, address);
	return *region;
}

struct symbol *regions_symbol(const struct regions *regions, uint16_t image, uint32_t offset)
{
	if (image >= IMAGE_LIMIT || !regions->binaries[image])
		return NULL;
	return symbols_find(&regions->binaries[image]->symbols, offset);
}
