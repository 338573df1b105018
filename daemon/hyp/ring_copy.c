#include "hyp/ring_copy.h"

#include <string.h>

#define TYPE_BITS 5
#define DELTA_BITS 27
#define TYPE_DATA 0
#define TYPE_TIME_EXTEND 30
/* The events that may have been written between two reads of memory, while a loss was counted. */
#define LATE_LOSS_LIMIT 4096
#define BATCH_EDGES 256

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

static inline bool is_edge(const struct ring_decoder *decoder, const char *at)
{
	return id_at(at) == decoder->enter_id || id_at(at) == decoder->exit_id;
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
	const ptrdiff_t edge_size = sizeof(uint32_t) + edge_length;
	uint64_t count = 0;

	for (; end - at >= edge_size; at += edge_size, count++)
		if (type_of(record_at(at)) != TYPE_DATA || record_at(at).length != edge_length)
			break;
	while (end - at >= (ptrdiff_t)sizeof(struct record)) {
		struct record record = record_at(at);

		if (type_of(record) == TYPE_TIME_EXTEND) {
			at += sizeof(record);
			continue;
		}
		if (type_of(record) != TYPE_DATA || record.length > end - at - sizeof(uint32_t))
			return UNKNOWN;
		if (record.length < edge_length &&
		    (record.length < sizeof(uint32_t) + sizeof(uint16_t) || is_edge(decoder, at)))
			return UNKNOWN;
		at += sizeof(uint32_t) + record.length;
		count++;
	}
	return at == end ? count : UNKNOWN;
}

static inline struct hyp_edge edge_at(const struct ring_decoder *decoder, const char *at,
				      uint64_t time_ns)
{
	const char *payload = at + sizeof(struct record);
	struct hyp_edge edge;

	edge.time_ns = time_ns;
	edge.reason = decoder->reasons[(uint8_t)payload[decoder->layout.reason_offset]];
	edge.enters = id_at(at) == decoder->enter_id;
	memcpy(&edge.vcpu, payload + decoder->layout.vcpu_offset, sizeof(edge.vcpu));
	return edge;
}

/* What is rare, under the names that the kernel would print; and all while someone records. */
static void give_alone(const struct ring_decoder *decoder, const char *at, uint64_t time_ns,
		       uint32_t cpu, struct hyp_parser *parser)
{
	struct hyp_event event = { time_ns, .cpu = cpu, .resolution_ns = 1, .type = HYP_OTHER };
	char name[HYP_NAME_BYTES] = "unknown";

	if (is_edge(decoder, at)) {
		struct hyp_edge edge = edge_at(decoder, at, time_ns);

		event.type = edge.enters ? HYP_ENTER : HYP_EXIT;
		event.reason = edge.reason;
		event.vcpu = edge.vcpu;
		event.names_vcpus = true;
	} else {
		snprintf(name, sizeof(name), "UNKNOWN id=%u", id_at(at));
		for (size_t i = 0; i < decoder->layout.event_count; i++)
			if (decoder->layout.events[i].id == id_at(at))
				snprintf(name, RING_EVENT_NAME_BYTES, "%.29s",
					 decoder->layout.events[i].name);
	}
	event.name = name;
	event.name_length = strlen(name);
	hyp_parser_event(parser, &event);
}

/* Decodes records from *@at on, for as long as they are edges that the model takes at once. */
static __attribute__((noinline)) size_t gather(const struct ring_decoder *restrict decoder,
					       const char **at, const char *end, uint64_t time_ns,
					       struct hyp_edge *restrict edges)
{
	const size_t size = sizeof(struct record) + decoder->layout.edge_bytes;
	const char *next = *at;
	size_t count = 0;

	for (size_t most = MIN((end - next) / size, BATCH_EDGES); count < most; next += size) {
		struct record record = record_at(next);

		if (type_of(record) != TYPE_DATA || sizeof(uint32_t) + record.length != size ||
		    !is_edge(decoder, next))
			break;
		time_ns += record.type_and_delta >> TYPE_BITS;
		edges[count] = edge_at(decoder, next, time_ns);
		if (edges[count].reason == HYP_REASON_NAMED)
			break;
		count++;
	}
	*at = next;
	return count;
}

static void give_events(const struct ring_decoder *decoder, struct ring_cursor *cursor,
			const struct ring_page *page, uint32_t cpu, struct hyp_parser *parser)
{
	uint64_t time_ns = cursor->offset ? cursor->time_ns : page->time_ns;
	const char *at = (const char *)(page + 1) + cursor->offset;
	const char *end = (const char *)(page + 1) + page->length;
	struct hyp_edge edges[BATCH_EDGES];

	while (at < end) {
		size_t count =
			parser->environment->tap ? 0 : gather(decoder, &at, end, time_ns, edges);
		struct record record;

		if (count) {
			hyp_model_feed_edges(parser->model, cpu, edges, count);
			time_ns = edges[count - 1].time_ns;
			continue;
		}
		record = record_at(at);
		time_ns += record.type_and_delta >> TYPE_BITS;
		if (type_of(record) == TYPE_TIME_EXTEND) {
			time_ns += (uint64_t)record.length << DELTA_BITS;
			at += sizeof(record);
		} else {
			give_alone(decoder, at, time_ns, cpu, parser);
			at += sizeof(uint32_t) + record.length;
		}
	}
	cursor->page_ns = page->time_ns;
	cursor->offset = page->length;
	cursor->time_ns = time_ns;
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
