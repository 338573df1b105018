#include "etm/naming.h"

#include <elf.h>

#include "common/order.h"
#include "common/text.h"
#include "core/memory.h"
#include "etm/symbolizer.h"

/* What becomes of one binary of the store. */
struct plan {
	uint32_t number;
	/* For the symbolizer; NO_IMAGE if no file of it was found. */
	uint32_t image;
	/* Its offsets are of the file, or from the kernel's anchor, and @layout places them. */
	bool moves;
	bool anchored;
	struct layout layout;
	uint32_t new_number;

	const struct store_binary *binary;
	/* What ran in the functions that it has, and in those that it could have. */
	uint64_t named, nameable;
};

struct naming {
	struct profile_store *store;
	struct address_spaces *spaces;
	struct symbolizer *symbolizer;
	struct table *plans;
};

static struct plan *plan_of(const struct naming *naming, uint32_t number)
{
	return table_find(naming->plans, &number);
}

static uint32_t find_image(struct naming *naming, const struct store_binary *binary,
			   const char *anchor)
{
	struct code_mapping mapping = { binary->kernel ? NO_PID : 0, .build_id = binary->build_id,
					.path = binary->path };
	char path[IMAGE_PATH_BYTES];
	uint32_t image;

	if (store_is_vmlinux(binary)) {
		snprintf(path, sizeof(path), KERNEL_IMAGE "%s", anchor);
		mapping.path = path;
	}
	image = address_spaces_add_image(naming->spaces, &mapping);
	return symbolizer_describe(naming->symbolizer, image) ? image : NO_IMAGE;
}

/* Most of the first few functions must begin where one of the same name does in @image. */
static bool functions_fit(struct naming *naming, const struct store_binary *binary, uint32_t image)
{
	const struct layout *layout = &address_spaces_image(naming->spaces, image)->layout;
	const struct store_function *function;
	size_t fits = 0, tried = 0;

	TABLE_FOR_EACH(naming->store->functions, function) {
		uint32_t start = layout_place(layout, true, function->start);
		struct function_share found;

		if (function->binary != binary->number || tried++ >= 16)
			continue;
		found = symbolizer_function(naming->symbolizer, image, start);
		fits += found.start == start && strcmp(found.name, function->name) == 0;
	}
	return 2 * fits > MIN(tried, 16);
}

/* The first release did not save the symbol from which a kernel's offsets count. */
static uint32_t find_anchored_image(struct naming *naming, const struct store_binary *binary)
{
	static const char *const anchors[] = { "_text", "_stext" };

	if (!store_is_vmlinux(binary) || binary->anchor[0] || binary->layout.text_size)
		return find_image(naming, binary, binary->anchor);
	for (size_t i = 0; i < ARRAY_SIZE(anchors); i++) {
		uint32_t image = find_image(naming, binary, anchors[i]);

		if (image != NO_IMAGE && functions_fit(naming, binary, image))
			return image;
	}
	return NO_IMAGE;
}

/* Another input may have had the binary at hand. */
static const struct layout *layout_of_twin(const struct naming *naming,
					   const struct store_binary *binary)
{
	const struct store_binary *twin;

	if (!store_has_file_offsets(binary) || !binary->build_id.size)
		return NULL;
	TABLE_FOR_EACH(naming->store->binaries, twin)
		if (twin->layout.text_size && build_id_equal(&twin->build_id, &binary->build_id))
			return &twin->layout;
	return NULL;
}

/* True if its edges or stacks must change. */
static bool make_plan(struct naming *naming, struct store_binary *binary)
{
	struct plan *plan = table_get(naming->plans, &binary->number, NULL);
	bool sought = !naming->store->wanted[0] || binary->wanted;
	const struct layout *layout;
	const struct image *image;

	plan->image = sought ? find_anchored_image(naming, binary) : NO_IMAGE;
	image = address_spaces_image(naming->spaces, plan->image);
	layout = image && image->layout.text_size ? &image->layout : layout_of_twin(naming, binary);
	plan->moves = layout && !binary->layout.text_size;
	plan->anchored = binary->kernel;
	plan->layout = layout ? *layout : binary->layout;
	if (!plan->layout.text_size)
		plan->image = NO_IMAGE;
	if (image) {
		TEXT_SET(binary->file, image->file);
		TEXT_SET(binary->debug_file, image->debug_file);
		if (image->layout.lines)
			plan->layout.lines = image->layout.lines;
	}
	if (!plan->moves)
		binary->layout = plan->layout;
	return plan->moves || (plan->image != NO_IMAGE && binary->joined_windows);
}

static uint32_t moved(const struct plan *plan, uint32_t offset)
{
	return plan->moves && offset != OUTSIDE ?
		       layout_place(&plan->layout, plan->anchored, offset) :
		       offset;
}

static void copy_binaries(struct naming *naming, struct profile_store *copy, struct table *plans)
{
	const struct store_binary *binary;

	TABLE_FOR_EACH(naming->store->binaries, binary) {
		struct plan *plan = plan_of(naming, binary->number), *next;
		struct store_binary placed = *binary;

		placed.layout = plan->layout;
		plan->new_number = store_merge_binary(copy, &placed)->number;
		next = table_get(plans, &plan->new_number, NULL);
		if (!next->new_number || next->image == NO_IMAGE)
			*next = (struct plan){ plan->new_number, plan->image,
					       .new_number = plan->new_number };
	}
}

static void copy_edges(const struct naming *naming, struct profile_store *copy)
{
	const struct store_edge *edge;

	TABLE_FOR_EACH(naming->store->edges, edge) {
		const struct plan *plan = plan_of(naming, edge->key.binary);
		struct edge_key key = edge->key;

		if (!plan)
			continue;
		key = (struct edge_key){ plan->new_number, key.kind, moved(plan, key.from),
					 moved(plan, key.to) };
		if (key.kind == EDGE_BRANCH || (key.from != OUTSIDE && key.to != OUTSIDE))
			store_add_edge(copy, key, edge->count);
	}
}

static void copy_functions(const struct naming *naming, struct profile_store *copy)
{
	const struct store_function *function;

	TABLE_FOR_EACH(naming->store->functions, function) {
		const struct plan *plan = plan_of(naming, function->binary);
		struct function_share share = { function->instructions, .size = function->size };

		if (!plan)
			continue;
		share.start = moved(plan, function->start);
		TEXT_SET(share.name, function->name);
		store_add_function(copy, plan->new_number, &share);
	}
}

/* Frames in other binaries keep the names that they have. */
static void copy_stacks(const struct naming *naming, struct profile_store *copy)
{
	const char *names[CALLCHAIN_LIMIT];
	const struct store_stack *kept;
	struct stack stack;

	TABLE_FOR_EACH(naming->store->stacks, kept) {
		const struct plan *plan = plan_of(naming, kept->binary);

		if (!plan)
			continue;
		store_read_stack(naming->store, kept, &stack);
		for (size_t i = 0; i < stack.depth + 2 * stack.branch_count; i++)
			stack.words[i] = moved(plan, stack.words[i]);
		stack_unfold(&stack, names);
		for (size_t i = 0; i < stack.depth; i++)
			names[i] =
				symbolizer_name(naming->symbolizer, plan->image, stack_call_site(&stack, i)) ?:
					names[i];
		stack_fold(&stack, names);
		store_add_stack(copy, plan->new_number, &stack, kept->count);
	}
}

static struct table *plans_new(const struct profile_store *store)
{
	return table_new(store->limits.binaries, sizeof(uint32_t), sizeof(struct plan));
}

static void copy_store(struct naming *naming)
{
	struct profile_store *copy = store_new_like(naming->store);
	struct table *plans = plans_new(copy);

	copy_binaries(naming, copy, plans);
	copy_edges(naming, copy);
	copy_functions(naming, copy);
	copy_stacks(naming, copy);
	store_free(naming->store);
	table_free(naming->plans);
	naming->store = copy;
	naming->plans = plans;
}

static int compare_ranges(const void *left, const void *right)
{
	const struct store_edge *const *a = left, *const *b = right;

	return order((*a)->key.binary, (*b)->key.binary) ?: order((*a)->key.from, (*b)->key.from);
}

/* In order, so that the decoder is asked once for each function. */
static void find_functions(const struct naming *naming, struct profile_store *found)
{
	CLEANUP(cleanup_free)
	const struct store_edge **ranges =
		memory_new(table_count(naming->store->edges), sizeof(void *));
	struct function_share share = { 0 };
	const struct store_edge *edge;
	size_t count = 0;

	TABLE_FOR_EACH(naming->store->edges, edge) {
		const struct plan *plan = plan_of(naming, edge->key.binary);

		if (edge->key.kind == EDGE_RANGE && plan && plan->image != NO_IMAGE)
			ranges[count++] = edge;
	}
	qsort(ranges, count, sizeof(void *), compare_ranges);
	for (size_t i = 0; i < count; i++) {
		struct plan *plan = plan_of(naming, ranges[i]->key.binary);
		uint32_t from = ranges[i]->key.from;

		if (!i || ranges[i - 1]->key.binary != plan->number ||
		    from - share.start >= share.size)
			share = symbolizer_function(naming->symbolizer, plan->image, from);
		if (!share.name[0])
			continue;
		share.instructions = store_edge_weight(plan->binary, ranges[i]);
		plan->nameable += share.instructions;
		store_add_function(found, plan->number, &share);
	}
}

/* A range of Thumb code does not tell how many instructions it has. */
static bool is_recounted(const struct plan *plan)
{
	return plan && plan->nameable > plan->named &&
	       (plan->binary->layout.machine != EM_ARM || plan->binary->counts_bytes);
}

static void name_functions(const struct naming *naming)
{
	struct profile_store *store = naming->store;
	CLEANUP(store_cleanup) struct profile_store *found = store_new(&store->limits);
	struct store_function *function, *next;
	const struct store_binary *binary;

	TABLE_FOR_EACH(store->binaries, binary)
		plan_of(naming, binary->number)->binary = binary;
	TABLE_FOR_EACH(store->functions, function)
		if (plan_of(naming, function->binary))
			plan_of(naming, function->binary)->named += function->instructions;
	find_functions(naming, found);
	for (function = table_oldest(store->functions); function; function = next) {
		next = table_newer(store->functions, function);
		if (is_recounted(plan_of(naming, function->binary)))
			table_remove(store->functions, function);
	}
	TABLE_FOR_EACH(found->functions, function) {
		struct store_function *kept = table_find(store->functions, function);

		if (is_recounted(plan_of(naming, function->binary)))
			*(struct store_function *)table_get(store->functions, function, NULL) =
				*function;
		else if (kept)
			TEXT_SET(kept->name, function->name);
	}
}

void naming_complete(struct profile_store **store, const struct decoder_options *options)
{
	struct naming naming = { *store, address_spaces_new(), .plans = plans_new(*store) };
	struct store_binary *binary;
	bool changes = false;

	naming.symbolizer = symbolizer_new(options, naming.spaces);
	TABLE_FOR_EACH(naming.store->binaries, binary)
		changes |= make_plan(&naming, binary);
	if (changes)
		copy_store(&naming);
	name_functions(&naming);
	*store = naming.store;

	symbolizer_free(naming.symbolizer);
	table_free(naming.plans);
	address_spaces_free(naming.spaces);
}
