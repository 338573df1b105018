#include "hyp/ring_copy.h"

#include <string.h>

#define TYPE_BITS 5
#define DELTA_BITS 27
#define TYPE_DATA 0
#define TYPE_TIME_EXTEND 30
/* The events that may have been written between two reads of memory, while a loss was counted. */
#define LATE_LOSS_LIMIT 4096

/* A time extension is this alone, with the delta's high bits in place of the length. */
struct record {
	uint32_t type_and_delta;
	/* Of the payload and of this member. The payload begins with the event's id. */
	uint32_t length;
};

static inline struct record record_at(const char *at)
{
	struct record record;

	memcpy(&record, at, sizeof(record));
	return record;
}

static inline unsigned int type_of(struct record record)
{
	return record.type_and_delta & ((1 << TYPE_BITS) - 1);
}

static inline uint16_t id_at(const char *at)
{
	uint16_t id;

	memcpy(&id, at + sizeof(struct record), sizeof(id));
	return id;
}

static bool find_id(const struct ring_layout *layout, const char *name, uint16_t *id)
{
	for (size_t i = 0; i < layout->event_count; i++) {
		*id = layout->events[i].id;
		if (strncmp(layout->events[i].name, name, RING_EVENT_NAME_BYTES) == 0)
			return true;
	}
	return false;
}

bool ring_decoder_init(struct ring_decoder *decoder, const struct ring_layout *layout)
{
	static const uint8_t reasons[RING_REASONS] = {
		[RING_HVC] = HYP_REASON_HVC,
		[RING_SMC] = HYP_REASON_SMC,
		[RING_SYS] = HYP_REASON_SYS,
		[RING_PSCI] = HYP_REASON_PSCI,
		[RING_HOST_ABORT] = HYP_REASON_HOST_ABORT,
		[RING_GUEST_EXIT] = HYP_REASON_GUEST_EXIT,
		[RING_ERET_HOST] = HYP_REASON_ERET_HOST,
		[RING_ERET_GUEST] = HYP_REASON_ERET_GUEST,
	};

	decoder->layout = *layout;
	memset(decoder->reasons, HYP_REASON_NAMED, sizeof(decoder->reasons));
	for (size_t i = 0; i < RING_REASONS; i++)
		decoder->reasons[layout->reasons[i]] = reasons[i];
	return layout->event_count <= RING_EVENT_LIMIT &&
	       layout->reason_offset < layout->edge_bytes &&
	       layout->vcpu_offset + sizeof(uint32_t) <= layout->edge_bytes &&
	       find_id(layout, "hyp_enter", &decoder->enter_id) &&
	       find_id(layout, "hyp_exit", &decoder->exit_id);
}

static const struct ring_page *page_of(const struct ring_exchange *copy, uint64_t number)
{
	return (const void *)(copy->pages + (number - copy->first_page) * copy->page_bytes);
}

/* UNKNOWN if a record makes no sense. Nearly all are as long as an enter. */
static uint64_t count_events(const struct ring_decoder *decoder, const struct ring_page *page,
			     uint64_t offset)
{
	const uint32_t edge_length = sizeof(uint32_t) + decoder->layout.edge_bytes;
	const char *at = (const char *)(page + 1) + offset;
	const char *end = (const char *)(page + 1) + page->length;
	uint64_t count = 0;

	while (end - at >= (ptrdiff_t)sizeof(struct record)) {
		struct record record = record_at(at);

		if (type_of(record) == TYPE_TIME_EXTEND) {
			at += sizeof(record);
			continue;
		}
		if (type_of(record) != TYPE_DATA || record.length > end - at - sizeof(uint32_t))
			return UNKNOWN;
		if (record.length < edge_length &&
		    (record.length < sizeof(uint32_t) + sizeof(uint16_t) ||
		     id_at(at) == decoder->enter_id || id_at(at) == decoder->exit_id))
			return UNKNOWN;
		at += sizeof(uint32_t) + record.length;
		count++;
	}
	return at == end ? count : UNKNOWN;
}

/* Under the names that the kernel would print. */
static COLD void give_rare(const struct ring_decoder *decoder, struct hyp_event event, uint16_t id,
			   struct hyp_parser *parser)
{
	char name[HYP_NAME_BYTES] = "unknown";

	if (id != decoder->enter_id && id != decoder->exit_id) {
		event = (struct hyp_event){ event.time_ns, .cpu = event.cpu, .resolution_ns = 1,
					    .type = HYP_OTHER };
		snprintf(name, sizeof(name), "UNKNOWN id=%u", id);
		for (size_t i = 0; i < decoder->layout.event_count; i++)
			if (decoder->layout.events[i].id == id)
				snprintf(name, RING_EVENT_NAME_BYTES, "%.29s",
					 decoder->layout.events[i].name);
	}
	event.name = name;
	event.name_length = strlen(name);
	hyp_parser_event(parser, &event);
}

static void give_events(const struct ring_decoder *decoder, struct ring_cursor *cursor,
			const struct ring_page *page, uint32_t cpu, struct hyp_parser *parser)
{
	struct hyp_event event = { cursor->offset ? cursor->time_ns : page->time_ns, .cpu = cpu,
				   .resolution_ns = 1, .names_vcpus = true };
	const char *at = (const char *)(page + 1) + cursor->offset;
	const char *end = (const char *)(page + 1) + page->length;

	while (at < end) {
		struct record record = record_at(at);
		const char *payload = at + sizeof(record);
		uint16_t id;

		event.time_ns += record.type_and_delta >> TYPE_BITS;
		if (type_of(record) == TYPE_TIME_EXTEND) {
			event.time_ns += (uint64_t)record.length << DELTA_BITS;
			at = payload;
			continue;
		}
		id = id_at(at);
		at += sizeof(uint32_t) + record.length;
		if (id != decoder->enter_id && id != decoder->exit_id) {
			give_rare(decoder, event, id, parser);
			continue;
		}
		event.type = id == decoder->enter_id ? HYP_ENTER : HYP_EXIT;
		event.reason = decoder->reasons[(uint8_t)payload[decoder->layout.reason_offset]];
		memcpy(&event.vcpu, payload + decoder->layout.vcpu_offset, sizeof(event.vcpu));
		if (event.reason == HYP_REASON_NAMED)
			give_rare(decoder, event, id, parser);
		else
			hyp_parser_event(parser, &event);
	}
	cursor->page_ns = page->time_ns;
	cursor->offset = page->length;
	cursor->time_ns = event.time_ns;
}

/* A reset begins the count again, and the page that we were on with it. */
static bool was_disturbed(const struct ring_cursor *cursor, const struct ring_exchange *copy,
			  uint64_t first)
{
	const struct ring_page *page = page_of(copy, copy->first_page);

	if (copy->swapped || copy->tail_before < cursor->position.page ||
	    copy->tail_after < copy->tail_before)
		return true;
	return first == cursor->position.page && cursor->offset &&
	       (page->time_ns != cursor->page_ns || page->length < cursor->offset);
}

static void give_loss(struct ring_cursor *cursor, uint32_t cpu, uint64_t count,
		      struct hyp_parser *parser)
{
	cursor->counted += count;
	hyp_parser_event(parser,
			 &(struct hyp_event){ .type = HYP_LOST, .cpu = cpu, .value = count });
}

/* The ring's count is raised just after a record is whole, so it may lag by one. */
static enum ring_verdict judge(const struct ring_cursor *cursor, const struct ring_exchange *copy,
			       uint64_t count, uint64_t lost, bool skips)
{
	if (cursor->counted + count > copy->entries_after + 1 ||
	    (!skips && lost > (cursor->overflowed ? LATE_LOSS_LIMIT : 0)))
		return RING_DISTURBED;
	return copy->first_page + copy->page_count > copy->tail_after ? RING_CAUGHT_UP :
									RING_HAS_MORE;
}

enum ring_verdict ring_copy_read(const struct ring_decoder *decoder, struct ring_cursor *cursor,
				 const struct ring_exchange *copy, struct hyp_parser *parser)
{
	/* What comes before this was overwritten, or may have been, by the end of the copy. */
	uint64_t first =
		MAX(copy->first_page, ring_oldest_page(copy->tail_after, copy->ring_pages));
	uint64_t end = copy->first_page + copy->page_count;
	bool skips = first > cursor->position.page;
	/* The count was read just before the last page, so it is of use if that was still the tail.
	 */
	bool has_tail = end > copy->tail_after;
	uint64_t count = 0, lost;
	enum ring_verdict verdict;

	if (was_disturbed(cursor, copy, first))
		return RING_DISTURBED;
	if (skips && !has_tail)
		return RING_HAS_MORE;
	for (uint64_t number = first; number < end; number++) {
		uint64_t more = count_events(decoder, page_of(copy, number),
					     number == cursor->position.page ? cursor->offset : 0);

		if (more == UNKNOWN)
			return RING_MALFORMED;
		count += more;
	}
	lost = has_tail ? less(copy->entries_before, cursor->counted + count) : 0;
	verdict = judge(cursor, copy, count, lost, skips);
	if (verdict == RING_DISTURBED)
		return verdict;

	cursor->overflowed |= skips;
	if (lost || skips)
		give_loss(cursor, copy->cpu, lost, parser);
	for (uint64_t number = first; number < end; number++) {
		if (number != cursor->position.page)
			cursor->offset = 0;
		cursor->position.page = number;
		give_events(decoder, cursor, page_of(copy, number), copy->cpu, parser);
	}
	cursor->counted += count;
	cursor->position.entries = has_tail ? copy->entries_before : UNKNOWN;
	return verdict;
}
