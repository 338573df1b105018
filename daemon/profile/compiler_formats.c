#include "profile/compiler_formats.h"

#include <inttypes.h>

#include "common/order.h"
#include "common/text.h"
#include "core/memory.h"
#include "profile/profile_json.h"

#define PAGE_BYTES 4096

struct edges {
	const struct store_edge **sorted;
	size_t count;
};

struct folded {
	char *text;
	uint64_t count;
};

static int compare_edges(const void *left, const void *right)
{
	const struct store_edge *const *a = left, *const *b = right;

	return order((*a)->key.from, (*b)->key.from) ?: order((*a)->key.to, (*b)->key.to);
}

static void edges_free(struct edges *edges)
{
	free(edges->sorted);
}

static struct edges sorted_edges(const struct profile_store *store, uint32_t binary,
				 enum edge_kind kind, bool outside)
{
	struct edges edges = { memory_new(table_count(store->edges), sizeof(void *)) };
	const struct store_edge *edge;

	TABLE_FOR_EACH(store->edges, edge)
		if (edge->key.binary == binary && edge->key.kind == kind &&
		    (outside || (edge->key.from != OUTSIDE && edge->key.to != OUTSIDE)))
			edges.sorted[edges.count++] = edge;
	qsort(edges.sorted, edges.count, sizeof(void *), compare_edges);
	return edges;
}

/* Why the binary has no link addresses; NULL if it has. */
static const char *lack_of_layout(const struct store_binary *binary)
{
	if (binary->layout.text_size)
		return NULL;
	if (store_is_vmlinux(binary))
		return "its link addresses are in the matching vmlinux; give --symfs the folder "
		       "that holds that, or use --format autofdo or llvm-ranges";
	if (binary->kernel)
		return "a module has no link addresses; use --format autofdo or llvm-ranges";
	if (!binary->build_id.size)
		return "its file is absent, so only file offsets are known. The recording has no "
		       "build id for it, so give --symfs a folder that holds it under that whole "
		       "path, or use --format autofdo-offsets";
	return "its file is absent or of another build, so only file offsets are known; give "
	       "--symfs the folder that holds it, or use --format autofdo-offsets";
}

static uint64_t file_offset_of(const struct store_binary *binary, uint32_t offset)
{
	return binary->layout.text_size ? layout_file_offset(&binary->layout, offset) : offset;
}

static void write_section(struct buffer *out, const struct profile_store *store,
			  const struct store_binary *binary, enum edge_kind kind, bool in_file)
{
	CLEANUP(edges_free) struct edges edges = sorted_edges(store, binary->number, kind, false);

	buffer_printf(out, "%zu\n", edges.count);
	for (size_t i = 0; i < edges.count; i++) {
		const struct edge_key *key = &edges.sorted[i]->key;

		buffer_printf(out, "%" PRIx64 "%s%" PRIx64 ":%" PRIu64 "\n",
			      in_file ? file_offset_of(binary, key->from) : key->from,
			      kind == EDGE_RANGE ? "-" : "->",
			      in_file ? file_offset_of(binary, key->to) : key->to,
			      edges.sorted[i]->count);
	}
}

/* A name from outside, on one line. */
static void write_name(struct buffer *out, const char *name)
{
	char clean[4 * FOLDED_BYTES];

	text_clean(clean, sizeof(clean), name, strlen(name));
	buffer_add_string(out, clean);
}

static void write_autofdo_text(struct buffer *out, const struct profile_store *store,
			       const struct store_binary *binary, bool in_file)
{
	char id[BUILD_ID_TEXT_BYTES];

	write_section(out, store, binary, EDGE_RANGE, in_file);
	buffer_add_string(out, "0\n");
	write_section(out, store, binary, EDGE_BRANCH, in_file);
	build_id_to_text(&binary->build_id, id);
	if (id[0])
		buffer_printf(out, "// build_id: 0x%s\n", id);
	buffer_add_string(out, "// ");
	write_name(out, binary->path);
	buffer_add_char(out, '\n');
}

static const char *write_autofdo(struct buffer *out, const struct profile_store *store,
				 const struct store_binary *binary)
{
	if (store_has_file_offsets(binary))
		return lack_of_layout(binary);
	write_autofdo_text(out, store, binary, false);
	return NULL;
}

static const char *write_autofdo_offsets(struct buffer *out, const struct profile_store *store,
					 const struct store_binary *binary)
{
	if (binary->kernel && !binary->layout.text_size)
		return lack_of_layout(binary);
	write_autofdo_text(out, store, binary, true);
	return NULL;
}

static const char *write_llvm_ranges(struct buffer *out, const struct profile_store *store,
				     const struct store_binary *binary)
{
	if (store_has_file_offsets(binary))
		return lack_of_layout(binary);
	write_section(out, store, binary, EDGE_RANGE, false);
	write_section(out, store, binary, EDGE_BRANCH, false);
	return NULL;
}

/* llvm-profgen takes any address that is not the binary's for another object's. */
static uint64_t llvm_address(const struct store_binary *binary, uint32_t offset)
{
	return offset == OUTSIDE ? 0xffff00000000 : binary->layout.base + offset;
}

/*
 * llvm-profgen drops a sample if one of the binary's frames has no line table. In a static
 * program every stack begins with such frames, the C library's.
 */
static size_t depth_above_libc(struct stack *stack)
{
	static const char *const roots[] = { "__libc_start_call_main", "__libc_start_main",
					     "libc_start_main_stage2", "start_thread" };
	const char *names[CALLCHAIN_LIMIT];

	stack_unfold(stack, names);
	for (size_t i = 1; i < stack->depth; i++)
		for (size_t j = 0; names[i] && j < ARRAY_SIZE(roots); j++)
			if (strcmp(names[i], roots[j]) == 0)
				return i;
	return stack->depth;
}

static void write_llvm_sample(struct buffer *out, const struct store_binary *binary,
			      struct stack *stack, uint64_t count)
{
	const uint32_t *word = stack->words + stack->depth;
	size_t depth = depth_above_libc(stack);

	buffer_printf(out, "%" PRIu64 "\n", count);
	for (size_t i = 0; i < depth; i++)
		buffer_printf(out, "\t%" PRIx64 "\n", llvm_address(binary, stack->words[i]));
	for (size_t i = 0; i < stack->branch_count; i++, word += 2)
		buffer_printf(out, " 0x%" PRIx64 "/0x%" PRIx64 "/P/-/-/0",
			      llvm_address(binary, word[0]), llvm_address(binary, word[1]));
	buffer_add_char(out, '\n');
}

/* llvm-profgen matches it with the file that it is given, which may lie in a .build-id tree. */
static const char *llvm_name(const struct store_binary *binary)
{
	if (store_is_vmlinux(binary))
		return KERNEL_IMAGE "_text";
	return binary->file[0] && binary->layout.lines != LINES_SEPARATE &&
			       strcmp(basename(binary->file), basename(binary->path)) != 0 ?
		       binary->file :
		       binary->path;
}

/* The binary is shown mapped where it was linked. */
static void write_llvm_mapping(struct buffer *out, const struct store_binary *binary)
{
	const struct layout *layout = &binary->layout;
	uint64_t slack = layout->text_address % PAGE_BYTES;

	buffer_printf(out,
		      "PERF_RECORD_MMAP2 1/1: [0x%" PRIx64 "(0x%" PRIx64 ") @ %#" PRIx64
		      " 00:00 0 0]: r-xp ",
		      layout->text_address - slack, roundup(layout->text_size + slack, PAGE_BYTES),
		      layout->text_offset - slack);
	write_name(out, llvm_name(binary));
	buffer_add_char(out, '\n');
}

static const char *write_llvm(struct buffer *out, const struct profile_store *store,
			      const struct store_binary *binary)
{
	const struct store_stack *kept;
	struct stack stack;
	size_t head_length;

	if (!binary->layout.text_size)
		return lack_of_layout(binary);
	write_llvm_mapping(out, binary);
	head_length = out->length;
	TABLE_FOR_EACH(store->stacks, kept) {
		if (kept->binary != binary->number)
			continue;
		store_read_stack(store, kept, &stack);
		write_llvm_sample(out, binary, &stack, kept->count);
	}
	return out->length > head_length ? NULL :
					   "it has no call stacks, which take strobing by pause "
					   "and resume, or `perf record "
					   "-g`; use --format llvm-ranges";
}

static void write_bolt_address(struct buffer *out, const struct store_binary *binary,
			       uint32_t offset)
{
	if (offset == OUTSIDE)
		buffer_add_string(out, " X:0");
	else
		buffer_printf(out, " %" PRIx64, binary->layout.base + offset);
}

/* A run of BOLT's is written in its parts: each range, and each step on to the next. */
static const char *write_bolt(struct buffer *out, const struct profile_store *store,
			      const struct store_binary *binary)
{
	if (!binary->layout.text_size)
		return lack_of_layout(binary);
	for (enum edge_kind kind = 0; kind < EDGE_KINDS; kind++) {
		CLEANUP(edges_free)
		struct edges edges = sorted_edges(store, binary->number, kind, true);

		for (size_t i = 0; i < edges.count; i++) {
			buffer_add_char(out, kind == EDGE_BRANCH ? 'B' : 'F');
			write_bolt_address(out, binary, edges.sorted[i]->key.from);
			write_bolt_address(out, binary, edges.sorted[i]->key.to);
			buffer_printf(out, " %" PRIu64 "%s\n", edges.sorted[i]->count,
				      kind == EDGE_BRANCH ? " 0" : "");
		}
	}
	return NULL;
}

static int compare_folded(const void *left, const void *right)
{
	return strcmp(((const struct folded *)left)->text, ((const struct folded *)right)->text);
}

static size_t gather_folded(const struct profile_store *store, uint32_t binary,
			    struct folded *lines)
{
	const struct store_function *function;
	const struct store_stack *kept;
	struct stack stack;
	size_t count = 0;

	TABLE_FOR_EACH(store->stacks, kept) {
		if (kept->binary != binary)
			continue;
		store_read_stack(store, kept, &stack);
		lines[count++] = (struct folded){ memory_must(strdup(stack.folded)), kept->count };
	}
	if (count)
		return count;
	TABLE_FOR_EACH(store->functions, function)
		if (function->binary == binary)
			lines[count++] = (struct folded){ memory_must(strdup(function->name)),
							  function->instructions };
	return count;
}

static const char *write_folded(struct buffer *out, const struct profile_store *store,
				const struct store_binary *binary)
{
	CLEANUP(cleanup_free)
	struct folded *lines = memory_new(
		table_count(store->stacks) + table_count(store->functions), sizeof(*lines));
	size_t count = gather_folded(store, binary->number, lines);

	qsort(lines, count, sizeof(*lines), compare_folded);
	for (size_t i = 0; i < count; i++) {
		if (i + 1 < count && compare_folded(&lines[i], &lines[i + 1]) == 0) {
			lines[i + 1].count += lines[i].count;
		} else {
			write_name(out, lines[i].text);
			buffer_printf(out, " %" PRIu64 "\n", lines[i].count);
		}
		free(lines[i].text);
	}
	return count ? NULL :
		       "it has no symbols for the code that ran; give --symfs the folder that "
		       "holds it or its debug file, or use another format";
}

static const char *write_json(struct buffer *out, const struct profile_store *store,
			      const struct store_binary *binary)
{
	CLEANUP(profile_json_index_free)
	struct profile_json_index index = profile_json_index_new(store, binary);

	if (!binary->build_id.size)
		return "it has no build id, by which profiles are merged; link it with "
		       "-Wl,--build-id";
	profile_json_write(out, &index, binary);
	return NULL;
}

const struct profile_format *profile_format_find(const char *name)
{
	static const struct profile_format formats[] = {
		{ "autofdo", write_autofdo, NEEDS_LINES },
		{ "autofdo-offsets", write_autofdo_offsets, NEEDS_LINES },
		{ "llvm", write_llvm, NEEDS_LINES | HAS_STACKS },
		{ "llvm-ranges", write_llvm_ranges, NEEDS_LINES },
		{ "bolt", write_bolt },
		{ "pprof", pprof_write, HAS_STACKS | HAS_NAMES },
		{ "folded", write_folded, HAS_STACKS | HAS_NAMES },
		{ "json", write_json, HAS_STACKS | HAS_NAMES },
	};

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (strcasecmp(formats[i].name, name) == 0)
			return &formats[i];
	return NULL;
}
