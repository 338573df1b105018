#include "profile/profile_json.h"

#include <inttypes.h>
#include <jansson.h>

#include "common/order.h"
#include "common/text.h"
#include "core/json.h"
#include "core/memory.h"

#define FORMAT_VERSION 1
#define MARK "\"etm_profile\""

enum part_kind { PART_EDGE, PART_FUNCTION, PART_STACK };

struct profile_json_part {
	uint32_t binary;
	uint32_t sequence : 30;
	uint32_t kind : 2; /* enum part_kind */
	const void *entry;
};

static const char *const edge_names[EDGE_KINDS] = { "range", "branch", "through" };

static void write_text(struct buffer *out, const char *text, const char *after)
{
	json_write_name(out, text, strlen(text));
	buffer_add_string(out, after);
}

static void write_head(struct buffer *out, const struct store_binary *binary)
{
	const struct layout *layout = &binary->layout;
	char id[BUILD_ID_TEXT_BYTES];

	build_id_to_text(&binary->build_id, id);
	buffer_printf(out,
		      "{" MARK ":%d,\"build_id\":\"%s\",\"instructions\":%" PRIu64
		      ",\"joined_windows\":%" PRIu64 ",\"base\":\"%#" PRIx64
		      "\",\"text_address\":\"%#" PRIx64 "\",\"text_offset\":%" PRIu64
		      ",\"text_size\":%" PRIu64 ",\"path\":",
		      FORMAT_VERSION, id, binary->instructions, binary->joined_windows,
		      layout->base, layout->text_address, layout->text_offset, layout->text_size);
	write_text(out, binary->path, "}\n");
}

static void write_stack(struct buffer *out, const struct profile_store *store,
			const struct store_stack *kept)
{
	struct stack stack;

	store_read_stack(store, kept, &stack);
	buffer_printf(out, "[\"stack\",%u,[", stack.depth);
	for (size_t i = 0; i < stack.depth + 2 * stack.branch_count; i++) {
		if (i)
			buffer_add_char(out, ',');
		buffer_add_number(out, stack.words[i]);
	}
	buffer_printf(out, "],%" PRIu64 ",", kept->count);
	write_text(out, stack.folded, "]\n");
}

static void write_edge(struct buffer *out, const struct store_edge *edge)
{
	buffer_printf(out, "[\"%s\",%u,%u,%" PRIu64 "]\n", edge_names[edge->key.kind],
		      edge->key.from, edge->key.to, edge->count);
}

static void write_function(struct buffer *out, const struct store_function *function)
{
	buffer_printf(out, "[\"function\",%u,%" PRIu64 ",%" PRIu64 ",", function->start,
		      function->size, function->instructions);
	write_text(out, function->name, "]\n");
}

static void add_part(struct profile_json_index *index, const struct store_binary *only,
		     uint32_t binary, enum part_kind kind, const void *entry)
{
	if (only && only->number != binary)
		return;
	index->parts[index->count] =
		(struct profile_json_part){ binary, index->count, kind, entry };
	index->count++;
}

static int compare_parts(const void *left, const void *right)
{
	const struct profile_json_part *a = left, *b = right;

	return order(a->binary, b->binary) ?: order(a->sequence, b->sequence);
}

struct profile_json_index profile_json_index_new(const struct profile_store *store,
						 const struct store_binary *only)
{
	size_t most = table_count(store->edges) + table_count(store->functions) +
		      table_count(store->stacks);
	struct profile_json_index index = { store, memory_new(most, sizeof(*index.parts)) };
	const struct store_function *function;
	const struct store_stack *stack;
	const struct store_edge *edge;

	TABLE_FOR_EACH(store->edges, edge)
		add_part(&index, only, edge->key.binary, PART_EDGE, edge);
	TABLE_FOR_EACH(store->functions, function)
		add_part(&index, only, function->binary, PART_FUNCTION, function);
	TABLE_FOR_EACH(store->stacks, stack)
		add_part(&index, only, stack->binary, PART_STACK, stack);
	qsort(index.parts, index.count, sizeof(*index.parts), compare_parts);
	return index;
}

void profile_json_index_free(struct profile_json_index *index)
{
	free(index->parts);
}

static size_t first_part(const struct profile_json_index *index, uint32_t binary)
{
	size_t low = 0, high = index->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (index->parts[middle].binary < binary)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void profile_json_write(struct buffer *out, const struct profile_json_index *index,
			const struct store_binary *binary)
{
	const struct profile_json_part *part = index->parts + first_part(index, binary->number);

	write_head(out, binary);
	for (; part < index->parts + index->count && part->binary == binary->number; part++) {
		if (part->kind == PART_EDGE)
			write_edge(out, part->entry);
		else if (part->kind == PART_FUNCTION)
			write_function(out, part->entry);
		else
			write_stack(out, index->store, part->entry);
	}
}

bool profile_json_matches(const char *head, size_t length)
{
	return memmem(head, MIN(length, 64), "{" MARK, strlen("{" MARK));
}

static bool is_offset(json_int_t number)
{
	return number >= 0 && number <= UINT32_MAX;
}

static bool read_head(struct profile_json_reader *reader, json_t *head)
{
	json_int_t version, instructions, joined, offset, size;
	const char *id, *base, *text, *path;
	struct store_binary *binary;
	struct image image = { 0 };

	reader->binary = 0;
	if (json_unpack(head, "{s:I,s:s,s:I,s:I,s:s,s:s,s:I,s:I,s:s}", "etm_profile", &version,
			"build_id", &id, "instructions", &instructions, "joined_windows", &joined,
			"base", &base, "text_address", &text, "text_offset", &offset, "text_size",
			&size, "path", &path) < 0)
		return false;
	image.build_id = build_id_from_text(id);
	if (version != FORMAT_VERSION || !image.build_id.size || instructions < 0 || joined < 0)
		return false;
	image.layout =
		(struct layout){ strtoull(base, NULL, 16), strtoull(text, NULL, 16), offset, size };
	TEXT_SET(image.path, path);

	binary = store_binary(reader->store, &image);
	binary->instructions += instructions;
	binary->joined_windows += joined;
	reader->binary = binary->number;
	return true;
}

static bool read_edge(struct profile_json_reader *reader, json_t *line, enum edge_kind kind)
{
	json_int_t from, to, count;
	const char *name;

	if (json_unpack(line, "[sIII]", &name, &from, &to, &count) < 0 || !is_offset(from) ||
	    !is_offset(to) || count <= 0)
		return false;
	store_add_edge(reader->store, (struct edge_key){ reader->binary, kind, from, to }, count);
	return true;
}

static bool read_function(struct profile_json_reader *reader, json_t *line)
{
	json_int_t start, size, instructions;
	struct function_share share;
	const char *name;

	if (json_unpack(line, "[sIIIs]", &name, &start, &size, &instructions, &name) < 0 ||
	    !is_offset(start) || !is_offset(size) || instructions < 0)
		return false;
	share = (struct function_share){ instructions, 0, start, size };
	TEXT_SET(share.name, name);
	store_add_function(reader->store, reader->binary, &share);
	return true;
}

static bool read_stack(struct profile_json_reader *reader, json_t *line)
{
	json_int_t depth, count;
	json_t *words, *word;
	struct stack stack;
	const char *text;
	size_t i, ends;

	if (json_unpack(line, "[sIoIs]", &text, &depth, &words, &count, &text) < 0)
		return false;
	ends = json_array_size(words) - depth;
	if (depth < 1 || depth > CALLCHAIN_LIMIT || !ends || ends > 2 * BRANCH_STACK_LIMIT ||
	    ends % 2 || count <= 0)
		return false;
	stack = (struct stack){ 0, depth, ends / 2 };
	json_array_foreach(words, i, word) {
		if (!json_is_integer(word) || !is_offset(json_integer_value(word)))
			return false;
		stack.words[i] = json_integer_value(word);
	}
	TEXT_SET(stack.folded, text);
	store_add_stack(reader->store, reader->binary, &stack, count);
	return true;
}

static bool read_line(struct profile_json_reader *reader, const char *text)
{
	json_auto_t *line = json_loads(text, 0, NULL);
	const char *kind = json_string_value(json_array_get(line, 0));

	/* After a broken head, or a cut line that runs into one, the binary is unknown. */
	if (json_is_object(line) || (!line && strstr(text, "{\"")))
		return read_head(reader, line);
	if (!kind || !reader->binary)
		return false;
	for (enum edge_kind edge = 0; edge < EDGE_KINDS; edge++)
		if (strcmp(kind, edge_names[edge]) == 0)
			return read_edge(reader, line, edge);
	if (strcmp(kind, "function") == 0)
		return read_function(reader, line);
	return strcmp(kind, "stack") == 0 && read_stack(reader, line);
}

bool profile_json_read(struct profile_json_reader *reader, FILE *file, size_t limit)
{
	char line[PROFILE_JSON_LINE_LIMIT_BYTES];

	for (; limit && fgets(line, sizeof(line), file); limit--) {
		const char *text = line + text_bom(line, sizeof(line));

		if (text[strspn(text, " \t\r\n")])
			++*(read_line(reader, text) ? &reader->lines : &reader->malformed_lines);
	}
	return !limit;
}
