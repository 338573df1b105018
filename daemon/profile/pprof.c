/* pprof's profile.proto, gzipped: what ran by address and function, and the call stacks. */
#include <zlib.h>

#include "common/hash.h"
#include "common/text.h"
#include "core/memory.h"
#include "core/protobuf.h"
#include "profile/compiler_formats.h"

#define GZIP_WINDOW_BITS (15 + 16)
/* Past this many, a name or a location is written again, which pprof merges. */
#define KNOWN_LIMIT (1U << 18)

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_DEFAULT_SAMPLE_TYPE = 14,
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE };
enum {
	MAPPING_ID = 1,
	MAPPING_START,
	MAPPING_LIMIT,
	MAPPING_OFFSET,
	MAPPING_FILE,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1 };
enum { FUNCTION_ID = 1, FUNCTION_NAME };

struct known {
	uint64_t key;
	uint64_t id;
};

struct pprof {
	struct buffer out;
	const struct store_binary *binary;
	struct table *known;
	uint64_t strings;
	uint64_t last_id;
};

static uint64_t add_string(struct pprof *pprof, const char *text)
{
	char clean[4 * IMAGE_PATH_BYTES];

	text_clean(clean, sizeof(clean), text, strlen(text));
	proto_string(&pprof->out, PROFILE_STRING, clean);
	return pprof->strings++;
}

/* Returns the index of its name. */
static uint64_t add_type(struct pprof *pprof, const char *name, const char *unit)
{
	uint64_t name_index = add_string(pprof, name), unit_index = add_string(pprof, unit);
	size_t type = proto_begin(&pprof->out, PROFILE_SAMPLE_TYPE);

	proto_number(&pprof->out, TYPE_NAME, name_index);
	proto_number(&pprof->out, TYPE_UNIT, unit_index);
	proto_end(&pprof->out, type);
	return name_index;
}

static void add_mapping(struct pprof *pprof, bool named)
{
	const struct layout *layout = &pprof->binary->layout;
	uint64_t file = add_string(pprof, pprof->binary->path), id;
	char text[BUILD_ID_TEXT_BYTES];
	size_t mapping;

	build_id_to_text(&pprof->binary->build_id, text);
	id = add_string(pprof, text);
	mapping = proto_begin(&pprof->out, PROFILE_MAPPING);
	proto_number(&pprof->out, MAPPING_ID, 1);
	proto_number(&pprof->out, MAPPING_START, layout->text_address);
	proto_number(&pprof->out, MAPPING_LIMIT, layout->base + OUTSIDE);
	proto_number(&pprof->out, MAPPING_OFFSET, layout->text_offset);
	proto_number(&pprof->out, MAPPING_FILE, file);
	proto_number(&pprof->out, MAPPING_BUILD_ID, id);
	proto_number(&pprof->out, MAPPING_HAS_FUNCTIONS, named);
	proto_end(&pprof->out, mapping);
}

static uint64_t function_id(struct pprof *pprof, const char *name)
{
	uint64_t key = hash_bytes(name, strlen(name)), index;
	struct known *known = table_get(pprof->known, &key, NULL);
	size_t function;

	if (known->id)
		return known->id;
	index = add_string(pprof, name);
	function = proto_begin(&pprof->out, PROFILE_FUNCTION);
	proto_number(&pprof->out, FUNCTION_ID, known->id = ++pprof->last_id);
	proto_number(&pprof->out, FUNCTION_NAME, index);
	proto_end(&pprof->out, function);
	return known->id;
}

/* @name may be NULL. */
static uint64_t location_id(struct pprof *pprof, uint32_t offset, const char *name)
{
	uint64_t function = name ? function_id(pprof, name) : 0;
	uint64_t key = hash_mix(1, function << 32 | offset);
	struct known *known = table_get(pprof->known, &key, NULL);
	struct buffer *out = &pprof->out;
	size_t location, line;

	if (known->id)
		return known->id;
	location = proto_begin(out, PROFILE_LOCATION);
	proto_number(out, LOCATION_ID, known->id = ++pprof->last_id);
	if (offset != OUTSIDE) {
		proto_number(out, LOCATION_MAPPING, 1);
		proto_number(out, LOCATION_ADDRESS, pprof->binary->layout.base + offset);
	}
	if (function) {
		line = proto_begin(out, LOCATION_LINE);
		proto_number(out, LINE_FUNCTION, function);
		proto_end(out, line);
	}
	proto_end(out, location);
	return known->id;
}

static void add_sample(struct pprof *pprof, const uint64_t *locations, size_t depth, uint64_t ran,
		       uint64_t stacks)
{
	size_t sample = proto_begin(&pprof->out, PROFILE_SAMPLE);

	for (size_t i = 0; i < depth; i++)
		proto_number(&pprof->out, SAMPLE_LOCATION, locations[i]);
	proto_number(&pprof->out, SAMPLE_VALUE, ran);
	proto_number(&pprof->out, SAMPLE_VALUE, stacks);
	proto_end(&pprof->out, sample);
}

/* Returns what ran in them. */
static uint64_t add_functions(struct pprof *pprof, const struct profile_store *store)
{
	const struct store_function *function;
	uint64_t sum = 0;

	TABLE_FOR_EACH(store->functions, function) {
		if (function->binary != pprof->binary->number)
			continue;
		add_sample(pprof,
			   &(uint64_t){ location_id(pprof, function->start, function->name) }, 1,
			   function->instructions, 0);
		sum += function->instructions;
	}
	return sum;
}

/* With no names, pprof can still find them from the addresses. */
static void add_ranges(struct pprof *pprof, const struct profile_store *store)
{
	const struct store_edge *edge;

	TABLE_FOR_EACH(store->edges, edge)
		if (edge->key.binary == pprof->binary->number && edge->key.kind == EDGE_RANGE)
			add_sample(pprof, &(uint64_t){ location_id(pprof, edge->key.from, NULL) },
				   1, store_edge_weight(pprof->binary, edge), 0);
}

static void add_stack(struct pprof *pprof, struct stack *stack, uint64_t count)
{
	const char *names[CALLCHAIN_LIMIT];
	uint64_t locations[CALLCHAIN_LIMIT];

	stack_unfold(stack, names);
	for (size_t i = 0; i < stack->depth; i++)
		locations[i] = location_id(pprof, stack_call_site(stack, i), names[i]);
	add_sample(pprof, locations, stack->depth, 0, count);
}

static bool add_stacks(struct pprof *pprof, const struct profile_store *store)
{
	const struct store_stack *kept;
	struct stack stack;
	bool any = false;

	TABLE_FOR_EACH(store->stacks, kept) {
		if (kept->binary != pprof->binary->number)
			continue;
		store_read_stack(store, kept, &stack);
		add_stack(pprof, &stack, kept->count);
		any = true;
	}
	return any;
}

static void compress_into(struct buffer *out, const struct buffer *plain)
{
	z_stream stream = { .next_in = (Bytef *)plain->data, .avail_in = plain->length };
	Bytef block[1 << 14];
	int result = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, 8,
				  Z_DEFAULT_STRATEGY);

	while (result == Z_OK) {
		stream.next_out = block;
		stream.avail_out = sizeof(block);
		result = deflate(&stream, Z_FINISH);
		buffer_add(out, block, sizeof(block) - stream.avail_out);
	}
	out->failed |= plain->failed || result != Z_STREAM_END;
	deflateEnd(&stream);
}

const char *pprof_write(struct buffer *out, const struct profile_store *store,
			const struct store_binary *binary)
{
	struct pprof pprof = { .binary = binary,
			       .known = table_new(KNOWN_LIMIT, sizeof(uint64_t),
						  sizeof(struct known)) };
	uint64_t ran, stacks, named;

	add_string(&pprof, "");
	ran = binary->counts_bytes ? add_type(&pprof, "code", "bytes") :
				     add_type(&pprof, "instructions", "count");
	stacks = add_type(&pprof, "stacks", "count");
	named = add_functions(&pprof, store);
	if (!named)
		add_ranges(&pprof, store);
	else if (named < binary->instructions)
		add_sample(&pprof, &(uint64_t){ location_id(&pprof, OUTSIDE, NO_NAME) }, 1,
			   binary->instructions - named, 0);
	add_mapping(&pprof, named);
	proto_number(&pprof.out, PROFILE_DEFAULT_SAMPLE_TYPE,
		     add_stacks(&pprof, store) ? stacks : ran);
	compress_into(out, &pprof.out);
	buffer_free(&pprof.out);
	table_free(pprof.known);
	return NULL;
}
