#include "formats/perf_record.h"

#include <string.h>
#include <sys/mman.h>

#define HEADER_BYTES sizeof(struct perf_event_header)
#define SAMPLE_ID_FIELDS                                                               \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

struct cursor {
	const uint8_t *at;
	size_t left;
	bool overrun;
};

static void skip(struct cursor *cursor, uint64_t words)
{
	if (words > cursor->left / 8) {
		cursor->overrun = true;
		words = cursor->left / 8;
	}
	cursor->at += words * 8;
	cursor->left -= words * 8;
}

/* The next word if it is @present, else @otherwise. */
static uint64_t take(struct cursor *cursor, bool present, uint64_t otherwise)
{
	uint64_t word = otherwise;

	if (present && cursor->left >= sizeof(word))
		memcpy(&word, cursor->at, sizeof(word));
	skip(cursor, present);
	return word;
}

static unsigned int count(uint64_t bits)
{
	return __builtin_popcountll(bits);
}

struct perf_shape perf_shape_from_attr(const void *bytes, size_t size)
{
	struct perf_event_attr attr = { 0 };
	struct perf_shape shape;

	memcpy(&attr, bytes, MIN(size, sizeof(attr)));
	shape = (struct perf_shape){ .sample_type = attr.sample_type,
				     .read_format = attr.read_format,
				     .branch_type = attr.branch_sample_type,
				     .sample_id_all = attr.sample_id_all,
				     .tracepoint = attr.type == PERF_TYPE_TRACEPOINT,
				     .overwrites = attr.write_backward,
				     .thinned = attr.freq || attr.sample_period != 1,
				     .context_switch = attr.context_switch };
	memcpy(&shape.aux_action, (char *)&attr + ATTR_AUX_ACTION_OFFSET, sizeof(shape.aux_action));
	return shape;
}

uint64_t perf_record_id(const struct perf_shape *shape, const void *bytes, size_t size)
{
	struct cursor cursor = { (const uint8_t *)bytes + HEADER_BYTES, size - HEADER_BYTES };
	uint64_t type = shape->sample_type;
	bool fixed = type & PERF_SAMPLE_IDENTIFIER;
	uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	uint32_t record_type;

	memcpy(&record_type, bytes, sizeof(record_type));
	if (!fixed && !(type & PERF_SAMPLE_ID))
		return 0;
	if (record_type == PERF_RECORD_SAMPLE)
		skip(&cursor, fixed ? 0 : count(type & before));
	else
		skip(&cursor, cursor.left / 8 - 1 - (fixed ? 0 : count(type & after)));
	return take(&cursor, true, 0);
}

static void take_sample_id(struct cursor *cursor, uint64_t type, struct perf_record *record)
{
	uint64_t task = take(cursor, type & PERF_SAMPLE_TID, UINT64_MAX);

	record->pid = task;
	record->tid = task >> 32;
	record->time_ns = take(cursor, type & PERF_SAMPLE_TIME, 0);
	skip(cursor, count(type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
	record->cpu = take(cursor, type & PERF_SAMPLE_CPU, PERF_NONE);
}

static void skip_counts(struct cursor *cursor, uint64_t format)
{
	uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	uint32_t members = take(cursor, format & PERF_FORMAT_GROUP, 1);

	skip(cursor, count(format & times));
	skip(cursor, (uint64_t)members * (1 + count(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST))));
}

/* Its size counts its padding, so that the two end on a whole word. */
static void take_raw(struct cursor *cursor, bool is_tracepoint, struct perf_record *record)
{
	const uint8_t *raw = cursor->at + sizeof(uint32_t);
	uint32_t size = take(cursor, true, 0);

	skip(cursor, (size + 3ULL) / 8);
	if (is_tracepoint && !cursor->overrun) {
		record->raw = raw;
		record->raw_size = size;
	}
}

bool perf_shape_has_every_branch(const struct perf_shape *shape)
{
	const uint64_t filters = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN |
				 PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_COND |
				 PERF_SAMPLE_BRANCH_IND_JUMP | PERF_SAMPLE_BRANCH_CALL |
				 PERF_SAMPLE_BRANCH_ABORT_TX;

	return shape->branch_type & PERF_SAMPLE_BRANCH_ANY || !(shape->branch_type & filters);
}

/* Under `--call-graph lbr` the entries are the open calls, and no history. */
static void take_branches(struct cursor *cursor, const struct perf_shape *shape,
			  struct perf_record *record)
{
	uint64_t entries = take(cursor, true, 0);

	skip(cursor, count(shape->branch_type & PERF_SAMPLE_BRANCH_HW_INDEX));
	record->branches = cursor->at;
	skip(cursor, MIN(entries, UINT16_MAX) * (sizeof(struct perf_branch) / 8));
	record->every_branch = perf_shape_has_every_branch(shape);
	if (!cursor->overrun && !(shape->branch_type & PERF_SAMPLE_BRANCH_CALL_STACK))
		record->branch_count = entries;
}

static bool parse_sample(const struct perf_shape *shape, struct perf_record *record)
{
	struct cursor cursor = { record->body, record->size };
	uint64_t type = shape->sample_type;

	skip(&cursor, count(type & PERF_SAMPLE_IDENTIFIER));
	record->ip = take(&cursor, type & PERF_SAMPLE_IP, 0);
	take_sample_id(&cursor, type, record);
	skip(&cursor, count(type & PERF_SAMPLE_PERIOD));
	if (type & PERF_SAMPLE_READ)
		skip_counts(&cursor, shape->read_format);
	record->callchain_count = take(&cursor, type & PERF_SAMPLE_CALLCHAIN, 0);
	record->callchain = cursor.at;
	skip(&cursor, record->callchain_count);
	if (type & PERF_SAMPLE_RAW)
		take_raw(&cursor, shape->tracepoint, record);
	if (type & PERF_SAMPLE_BRANCH_STACK)
		take_branches(&cursor, shape, record);
	return !cursor.overrun;
}

bool perf_record_parse(const struct perf_shape *shape, const void *bytes, size_t size,
		       struct perf_record *record)
{
	uint64_t type = shape->sample_id_all ? shape->sample_type & SAMPLE_ID_FIELDS : 0;
	struct cursor tail = { .left = count(type) * 8 };
	struct perf_event_header header;

	memcpy(&header, bytes, sizeof(header));
	*record = (struct perf_record){ .type = header.type,
					.misc = header.misc,
					.aux_action = shape->aux_action,
					.body = (const uint8_t *)bytes + HEADER_BYTES,
					.size = size - HEADER_BYTES };
	if (header.type == PERF_RECORD_SAMPLE)
		return parse_sample(shape, record);
	if (record->size < tail.left)
		return false;

	record->size -= tail.left;
	tail.at = record->body + record->size;
	take_sample_id(&tail, type, record);
	return true;
}

uint64_t perf_record_u64(const struct perf_record *record, size_t index)
{
	return perf_record_u32(record, 2 * index) | (uint64_t)perf_record_u32(record, 2 * index + 1)
							    << 32;
}

uint32_t perf_record_u32(const struct perf_record *record, size_t index)
{
	uint32_t word = 0;

	if (index < record->size / sizeof(word))
		memcpy(&word, record->body + index * sizeof(word), sizeof(word));
	return word;
}

const char *perf_record_text(const struct perf_record *record, size_t offset)
{
	if (offset >= record->size || !memchr(record->body + offset, 0, record->size - offset))
		return NULL;
	return (const char *)record->body + offset;
}

bool perf_record_mapping(const struct perf_record *record, struct code_mapping *mapping)
{
	struct perf_mmap2 body = { .protection = PROT_EXEC };
	size_t size = record->type == PERF_RECORD_MMAP2 ? sizeof(body) :
							  offsetof(struct perf_mmap2, major);
	const char *path = perf_record_text(record, size);

	if (!path || record->misc & PERF_RECORD_MISC_MMAP_DATA)
		return false;
	memcpy(&body, record->body, size);
	*mapping = (struct code_mapping){ body.pid, body.start, body.length, body.offset,
					  .path = path };
	if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID && record->type == PERF_RECORD_MMAP2)
		mapping->build_id = build_id_from_bytes(body.build_id, body.build_id_size);
	else
		mapping->inode = body.inode;
	return body.protection & PROT_EXEC && body.length;
}
