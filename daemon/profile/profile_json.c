#include "profile/profile_json.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>

#include "common/hash.h"
#include "common/order.h"
#include "common/text.h"
#include "core/json.h"
#include "core/memory.h"

/* The first release would misread file offsets and counts of bytes, so those are of version 2. */
#define FORMAT_VERSION 2
#define HEAD_LIMIT_BYTES 4096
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

static void write_layout(struct buffer *out, const struct layout *layout)
{
	buffer_printf(out,
		      ",\"base\":\"%#" PRIx64 "\",\"text_address\":\"%#" PRIx64
		      "\",\"text_offset\":%" PRIu64 ",\"text_size\":%" PRIu64
		      ",\"machine\":%u,\"lines\":%u,\"dwarf5\":%u,\"segments\":[",
		      layout->base, layout->text_address, layout->text_offset, layout->text_size,
		      layout->machine, layout->lines, layout->dwarf5);
	for (size_t i = 0; i < LAYOUT_SEGMENT_LIMIT && layout->segments[i].size; i++)
		buffer_printf(out, "%s[%" PRIu64 ",%u,%u]", i ? "," : "",
			      layout->segments[i].file_offset, layout->segments[i].offset,
			      layout->segments[i].size);
	buffer_add_char(out, ']');
}

static void write_head(struct buffer *out, const struct store_binary *binary, size_t records)
{
	bool file_offsets = store_has_file_offsets(binary);
	char id[BUILD_ID_TEXT_BYTES];

	build_id_to_text(&binary->build_id, id);
	buffer_printf(out,
		      JSON_SPLIT_HEAD ":%d,\"build_id\":\"%s\",\"instructions\":%" PRIu64
				      ",\"joined_windows\":%" PRIu64 ",\"edge_total\":%" PRIu64
				      ",\"records\":%zu%s%s",
		      file_offsets || binary->counts_bytes ? FORMAT_VERSION : 1, id,
		      binary->instructions, binary->joined_windows, binary->edge_total, records,
		      file_offsets ? ",\"file_offsets\":true" : "",
		      binary->counts_bytes ? ",\"counts_bytes\":true" : "");
	write_layout(out, &binary->layout);
	if (binary->anchor[0]) {
		buffer_add_string(out, ",\"anchor\":");
		write_text(out, binary->anchor, "");
	}
	buffer_add_string(out, ",\"path\":");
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
	const struct profile_json_part *end = index->parts + first_part(index, binary->number + 1);

	write_head(out, binary, end - part);
	for (; part < end; part++) {
		if (part->kind == PART_EDGE)
			write_edge(out, part->entry);
		else if (part->kind == PART_FUNCTION)
			write_function(out, part->entry);
		else
			write_stack(out, index->store, part->entry);
	}
}

/* A banner may come first, and jq may have sorted the keys. */
bool profile_json_matches(const char *head, size_t length)
{
	const char *mark = memmem(head, MIN(length, HEAD_LIMIT_BYTES), MARK, strlen(MARK));
	const char *at = mark ? memrchr(head, '{', mark - head) : NULL;

	while (at && at > head && strchr(" \t[" TEXT_BOM, at[-1]))
		at--;
	return at && (at == head || at[-1] == '\n');
}

static bool is_offset(json_int_t number)
{
	return number >= 0 && number <= UINT32_MAX;
}

static void end_section(struct profile_json_reader *reader)
{
	struct profile_json_section *section = &reader->section;
	bool checked = section->records_left != UNKNOWN, added = true;
	bool short_of_instructions =
		!section->unaligned && section->instructions_met < section->instructions;

	if (!section->binary)
		return;
	reader->cut += checked ? section->records_left > 0 : short_of_instructions;
	if (!checked && short_of_instructions && section->instructions_met)
		section->edges_met = (uint64_t)fmin(
			0x1p62, (double)section->edges_met *
					ratio(section->instructions, section->instructions_met));
	if (!checked)
		section->binary->edge_total += section->edges_met;
	if (reader->digests)
		table_get(reader->digests, &section->digest, &added);
	reader->repeated += !added;
	section->binary = NULL;
}

static uint64_t number_in(const json_t *value)
{
	return MAX(json_integer_value(value), 0);
}

static bool read_layout(json_t *head, struct layout *layout)
{
	json_t *segments = json_object_get(head, "segments"), *segment;
	const char *base, *text;
	json_int_t offset, size;
	size_t i;

	if (json_unpack(head, "{s:s,s:s,s:I,s:I}", "base", &base, "text_address", &text,
			"text_offset", &offset, "text_size", &size) < 0 ||
	    json_array_size(segments) > LAYOUT_SEGMENT_LIMIT)
		return false;
	*layout = (struct layout){ strtoull(base, NULL, 16),
				   strtoull(text, NULL, 16),
				   offset,
				   size,
				   .machine = number_in(json_object_get(head, "machine")),
				   .lines = number_in(json_object_get(head, "lines")),
				   .dwarf5 = number_in(json_object_get(head, "dwarf5")) };
	layout->segments[0] =
		(struct layout_segment){ offset, layout->text_address - layout->base, size };
	json_array_foreach(segments, i, segment)
		layout->segments[i] =
			(struct layout_segment){ number_in(json_array_get(segment, 0)),
						 number_in(json_array_get(segment, 1)),
						 number_in(json_array_get(segment, 2)) };
	return true;
}

static bool read_head(struct profile_json_reader *reader, json_t *head)
{
	json_int_t version, instructions, joined, total = 0, records = -1;
	const char *id, *path, *anchor = "";
	int file_offsets = 0, counts_bytes = 0;
	struct store_binary binary = { 0 };

	end_section(reader);
	if (json_unpack(head, "{s:I,s:s,s:I,s:I,s:s,s?I,s?I,s?s,s?b,s?b}", "etm_profile", &version,
			"build_id", &id, "instructions", &instructions, "joined_windows", &joined,
			"path", &path, "edge_total", &total, "records", &records, "anchor", &anchor,
			"file_offsets", &file_offsets, "counts_bytes", &counts_bytes) < 0 ||
	    !read_layout(head, &binary.layout))
		return false;
	binary.build_id = build_id_from_text(id);
	if (version < 1 || version > FORMAT_VERSION || !binary.build_id.size || instructions < 0 ||
	    joined < 0 || total < 0)
		return false;
	binary.instructions = instructions;
	binary.joined_windows = joined;
	binary.edge_total = total;
	binary.kernel = strcmp(path, "vmlinux") == 0 || (!binary.layout.text_size && !file_offsets);
	binary.counts_bytes = counts_bytes;
	TEXT_SET(binary.anchor, anchor);
	TEXT_SET(binary.path, path);
	reader->section = (struct profile_json_section){ store_merge_binary(reader->store, &binary),
							 image_key("", &binary.build_id, 0),
							 records < 0 ? UNKNOWN : (uint64_t)records,
							 instructions };
	return true;
}

static bool read_edge(struct profile_json_reader *reader, json_t *line, enum edge_kind kind)
{
	struct profile_json_section *section = &reader->section;
	json_int_t from, to, count;
	struct store_edge edge;
	const char *name;

	if (json_unpack(line, "[sIII]", &name, &from, &to, &count) < 0 || !is_offset(from) ||
	    !is_offset(to) || count <= 0)
		return false;
	edge = (struct store_edge){ { section->binary->number, kind, from, to }, count };
	section->edges_met += count;
	if (kind == EDGE_RANGE) {
		section->instructions_met += store_edge_weight(section->binary, &edge);
		section->unaligned |= (from | to) % 4 != 0;
	}
	if (store_has_room(reader->store, section->binary))
		store_add_edge(reader->store, edge.key, count);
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
	if (store_has_room(reader->store, reader->section.binary))
		store_add_function(reader->store, reader->section.binary->number, &share);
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
	if (store_has_room(reader->store, reader->section.binary))
		store_add_stack(reader->store, reader->section.binary->number, &stack, count);
	return true;
}

static bool read_record(struct profile_json_reader *reader, json_t *line)
{
	const char *kind = json_string_value(json_array_get(line, 0));

	if (!kind || !reader->section.binary)
		return false;
	for (enum edge_kind edge = 0; edge < EDGE_KINDS; edge++)
		if (strcmp(kind, edge_names[edge]) == 0)
			return read_edge(reader, line, edge);
	if (strcmp(kind, "function") == 0)
		return read_function(reader, line);
	return strcmp(kind, "stack") == 0 && read_stack(reader, line);
}

/* jq may have escaped the names otherwise, and spaced the numbers. */
static void add_to_digest(struct profile_json_section *section, const json_t *line)
{
	for (size_t i = 1; i < json_array_size(line); i++)
		section->digest = hash_mix(section->digest, number_in(json_array_get(line, i)));
}

static bool read_piece(struct profile_json_reader *reader, enum json_piece piece)
{
	struct profile_json_section *section = &reader->section;
	const char *text = reader->splitter.text;
	json_auto_t *line =
		piece == PIECE_VALUE ? json_loadb(text, reader->splitter.length, 0, NULL) : NULL;

	/* After what is left of a head, the binary is unknown. */
	if (text[0] == '{' || (!line && strstr(text, "\":")))
		return read_head(reader, line);
	if (!read_record(reader, line))
		return false;
	add_to_digest(section, line);
	section->records_left -= section->records_left && section->records_left != UNKNOWN;
	return true;
}

static void count_malformed(struct profile_json_reader *reader)
{
	reader->malformed_lines +=
		!reader->malformed_lines || reader->last_malformed != reader->splitter.line;
	reader->last_malformed = reader->splitter.line;
}

bool profile_json_read(struct profile_json_reader *reader, FILE *file, size_t limit)
{
	for (; limit; limit--) {
		enum json_piece piece = json_split(&reader->splitter, file);

		if (piece == PIECE_END) {
			end_section(reader);
			return false;
		}
		if (read_piece(reader, piece))
			reader->lines++;
		else if (piece != PIECE_OTHER_TEXT || reader->lines)
			count_malformed(reader);
	}
	return true;
}
