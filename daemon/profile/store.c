#include "profile/store.h"

#include "common/hash.h"
#include "common/text.h"
#include "core/memory.h"
#include "profile/address_spaces.h"

#define SHORTEST_ID_PREFIX 8
#define UNWANTED_PART 8

const struct store_limits store_live_limits = { 1024, 1 << 17, 1 << 13, 1 << 13, 2 << 20 };
const struct store_limits store_file_limits = { 4096, 1 << 21, 1 << 17, 1 << 18, 128 << 20 };

static void on_binary_evicted(void *owner, void *entry)
{
	struct profile_store *store = owner;

	store->evicted_instructions += ((struct store_binary *)entry)->instructions;
}

struct profile_store *store_new(const struct store_limits *limits)
{
	struct profile_store *store = memory_new(1, sizeof(*store));

	store->limits = *limits;
	store->binaries =
		table_new(limits->binaries, sizeof(uint64_t), sizeof(struct store_binary));
	table_on_evict(store->binaries, on_binary_evicted, store);
	store->edges = table_new(limits->edges, sizeof(struct edge_key), sizeof(struct store_edge));
	store->functions = table_new(limits->functions, offsetof(struct store_function, size),
				     sizeof(struct store_function));
	store->stacks = table_new(limits->stacks, sizeof(uint64_t), sizeof(struct store_stack));
	store->ring_bytes = limits->stack_bytes;
	/* A stack is never split: the last one may run over the end. */
	store->ring = memory_reserve(store->ring_bytes + sizeof(struct stack));
	return store;
}

struct profile_store *store_new_like(const struct profile_store *store)
{
	struct profile_store *like = store_new(&store->limits);

	TEXT_SET(like->wanted, store->wanted);
	like->unlisted = store->unlisted;
	like->version = store->version;
	like->evicted_instructions = store->evicted_instructions;
	like->earlier_evictions = store_evictions(store);
	return like;
}

void store_free(struct profile_store *store)
{
	if (!store)
		return;
	table_free(store->binaries);
	table_free(store->edges);
	table_free(store->functions);
	table_free(store->stacks);
	memory_release(store->ring, store->ring_bytes + sizeof(struct stack));
	free(store);
}

bool store_names_build(const struct store_binary *binary, const char *name)
{
	char id[BUILD_ID_TEXT_BYTES];

	build_id_to_text(&binary->build_id, id);
	return strlen(name) >= SHORTEST_ID_PREFIX && strncasecmp(id, name, strlen(name)) == 0;
}

static bool names_path(const char *path, const char *name)
{
	return strcmp(path, name) == 0 || strcmp(basename(path), name) == 0;
}

bool store_names(const struct store_binary *binary, const char *name)
{
	return !name[0] || names_path(binary->path, name) || store_names_build(binary, name);
}

static uint64_t key_of(const struct build_id *id, uint64_t file_key, const struct layout *layout,
		       const char *anchor, bool counts_bytes)
{
	uint64_t key = hash_mix(id->size ? image_key("", id, 0) : file_key, counts_bytes);

	return layout->text_size ? key : hash_mix(key, hash_bytes(anchor, strlen(anchor)));
}

static struct store_binary *add_binary(struct profile_store *store, struct store_binary *fresh)
{
	struct store_binary *binary;

	fresh->wanted = store->wanted[0] && store_names(fresh, store->wanted);
	if (store->wanted[0] && !fresh->wanted &&
	    table_count(store->binaries) >=
		    store->limits.binaries - store->limits.binaries / UNWANTED_PART)
		return &store->unlisted;
	binary = table_get(store->binaries, &fresh->key, NULL);
	*binary = *fresh;
	binary->number = ++store->last_number;
	return binary;
}

/* A build that ran under several names goes by the one that was asked for. */
static struct store_binary *meet_again(struct profile_store *store, struct store_binary *binary,
				       const char *path)
{
	table_touch(store->binaries, binary);
	if (store->wanted[0] && !binary->wanted && names_path(path, store->wanted)) {
		binary->wanted = true;
		TEXT_SET(binary->path, path);
	}
	return binary;
}

struct store_binary *store_binary(struct profile_store *store, const struct image *image)
{
	const char *anchor = image_anchor(image), *path = anchor ? "vmlinux" : image->path;
	uint64_t key = key_of(&image->build_id, image->key, &image->layout, anchor ?: "",
			      image->counts_bytes);
	struct store_binary *binary = table_find(store->binaries, &key), fresh;

	store->version++;
	if (binary)
		return meet_again(store, binary, path);
	fresh = (struct store_binary){ key,
				       0,
				       image->build_id,
				       image->layout,
				       .kernel = image->kernel,
				       .counts_bytes = image->counts_bytes };
	TEXT_SET(fresh.anchor, anchor);
	TEXT_SET(fresh.path, path);
	TEXT_SET(fresh.file, image->file);
	TEXT_SET(fresh.debug_file, image->debug_file);
	return add_binary(store, &fresh);
}

struct store_binary *store_merge_binary(struct profile_store *store,
					const struct store_binary *other)
{
	struct store_binary *binary, fresh = *other;

	fresh.key = key_of(&other->build_id, other->key, &other->layout, other->anchor,
			   other->counts_bytes);
	fresh.instructions = fresh.joined_windows = fresh.edge_total = 0;
	store->version++;
	binary = table_find(store->binaries, &fresh.key);
	binary = binary ? meet_again(store, binary, other->path) : add_binary(store, &fresh);
	binary->instructions += other->instructions;
	binary->joined_windows += other->joined_windows;
	binary->edge_total += other->edge_total;
	return binary;
}

bool store_has_room(const struct profile_store *store, const struct store_binary *binary)
{
	const struct store_limits *limits = &store->limits;

	if (!store->wanted[0] || binary->wanted)
		return true;
	return binary->number && table_count(store->edges) < limits->edges / UNWANTED_PART &&
	       table_count(store->functions) < limits->functions / UNWANTED_PART &&
	       table_count(store->stacks) < limits->stacks / UNWANTED_PART &&
	       store->ring_written < limits->stack_bytes / UNWANTED_PART;
}

void store_add_edge(struct profile_store *store, struct edge_key key, uint64_t count)
{
	struct store_edge *edge = table_get(store->edges, &key, NULL);

	edge->count += count;
}

void store_add_function(struct profile_store *store, uint32_t binary,
			const struct function_share *share)
{
	uint32_t key[] = { binary, share->start };
	struct store_function *function = table_get(store->functions, key, NULL);

	if (!function->name[0])
		text_copy(function->name, sizeof(function->name), share->name,
			  strnlen(share->name, sizeof(share->name)));
	function->size = share->size;
	function->instructions += share->instructions;
}

/* Up to the end of the words that are in use. */
static size_t words_bytes(const struct stack *stack)
{
	return offsetof(struct stack, words) +
	       (stack->depth + 2 * stack->branch_count) * sizeof(*stack->words);
}

/* Stacks are never touched, so the table's oldest is also the ring's. */
static uint64_t make_room(struct profile_store *store, size_t size)
{
	uint64_t position = store->ring_written;
	struct store_stack *oldest;

	store->ring_written += size;
	while ((oldest = table_oldest(store->stacks)) &&
	       store->ring_written - oldest->position > store->ring_bytes) {
		table_remove(store->stacks, oldest);
		store->overwritten++;
	}
	return position;
}

void store_add_stack(struct profile_store *store, uint32_t binary, const struct stack *stack,
		     uint64_t count)
{
	size_t words = words_bytes(stack), text = strlen(stack->folded) + 1;
	size_t skipped = offsetof(struct stack, depth);
	uint64_t key = hash_mix(hash_bytes((const char *)stack + skipped, words - skipped),
				hash_mix(hash_bytes(stack->folded, text), binary));
	struct store_stack *kept = table_find(store->stacks, &key);

	if (!kept) {
		uint64_t position = make_room(store, words + text);
		uint8_t *bytes = store->ring + position % store->ring_bytes;

		memcpy(bytes, stack, words);
		memcpy(bytes + words, stack->folded, text);
		kept = table_get(store->stacks, &key, NULL);
		*kept = (struct store_stack){ key, binary, 0, position };
	}
	kept->count += count;
}

void store_read_stack(const struct profile_store *store, const struct store_stack *kept,
		      struct stack *stack)
{
	const uint8_t *bytes = store->ring + kept->position % store->ring_bytes;

	memcpy(stack, bytes, offsetof(struct stack, words));
	memcpy(stack, bytes, words_bytes(stack));
	TEXT_SET(stack->folded, (const char *)bytes + words_bytes(stack));
}

/* NULL for a number that names no image. */
static struct store_binary *binary_of(struct profile_store *store,
				      const struct execution *execution, uint32_t number)
{
	const struct image *image = address_spaces_image(execution->spaces, number);

	return image ? store_binary(store, image) : NULL;
}

static void count_edge(struct profile_store *store, struct store_binary *binary,
		       struct edge_key key, uint32_t count)
{
	key.binary = binary->number;
	binary->edge_total += count;
	if (store_has_room(store, binary))
		store_add_edge(store, key, count);
}

static void add_step(struct profile_store *store, struct store_binary *binary,
		     const struct step *step)
{
	uint32_t next = step->next_image == step->image ? step->next : OUTSIDE;
	uint32_t kind = step->end == STEP_TAKEN ? EDGE_BRANCH : EDGE_THROUGH;

	binary->instructions += (uint64_t)step->instructions * step->count;
	if (step->instructions)
		count_edge(store, binary,
			   (struct edge_key){ 0, EDGE_RANGE, step->first, step->last },
			   step->count);
	if (step->end == STEP_TAKEN || (step->end == STEP_THROUGH && next > step->last &&
					next - step->last <= sizeof(uint32_t)))
		count_edge(store, binary, (struct edge_key){ 0, kind, step->last, next },
			   step->count);
}

static void add_steps(struct profile_store *store, const struct execution *execution)
{
	const struct step *steps = execution->steps.items;
	struct store_binary *binary = NULL;
	uint32_t image = NO_IMAGE;

	for (size_t i = 0; i < execution->steps.count; i++) {
		const struct step *step = &steps[i];

		if (step->image != image)
			binary = binary_of(store, execution, image = step->image);
		if (binary)
			add_step(store, binary, step);
		if (step->end != STEP_TAKEN || step->next_image == image)
			continue;
		binary = binary_of(store, execution, image = step->next_image);
		if (binary)
			count_edge(store, binary,
				   (struct edge_key){ 0, EDGE_BRANCH, OUTSIDE, step->next },
				   step->count);
	}
}

void store_add_execution(struct profile_store *store, const struct execution *execution)
{
	const struct function_share *shares = execution->functions.items;
	struct store_binary *binary;

	add_steps(store, execution);
	for (size_t i = 0; i < execution->functions.count; i++) {
		binary = binary_of(store, execution, shares[i].image);
		if (binary && store_has_room(store, binary))
			store_add_function(store, binary->number, &shares[i]);
	}
	binary = execution->stack ? binary_of(store, execution, execution->stack->image) : NULL;
	if (!binary)
		return;
	binary->joined_windows++;
	if (store_has_room(store, binary))
		store_add_stack(store, binary->number, execution->stack, 1);
}

uint64_t store_instructions(const struct profile_store *store)
{
	uint64_t sum = store->evicted_instructions + store->unlisted.instructions;
	const struct store_binary *binary;

	TABLE_FOR_EACH(store->binaries, binary)
		sum += binary->instructions;
	return sum;
}

uint64_t store_evictions(const struct profile_store *store)
{
	return table_evictions(store->binaries) + table_evictions(store->functions) +
	       table_evictions(store->edges) + table_evictions(store->stacks) + store->overwritten +
	       store->earlier_evictions;
}
