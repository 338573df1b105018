#include "base/table.h"

#include "base/hash.h"
#include "base/memory.h"

/* Precedes each entry. Links are indices; node 0 heads the list by age. */
struct node {
	uint32_t older;
	uint32_t newer;
	uint32_t chain;
	uint32_t hash;
};

struct table {
	size_t capacity;
	size_t count;
	size_t key_bytes;
	size_t stride;
	uint32_t bucket_mask;
	uint32_t used;
	uint32_t free_list;
	uint64_t evictions;
	void (*evict)(void *owner, void *entry);
	void *owner;
	uint32_t *buckets;
	char *nodes;
};

static struct node *node_at(const struct table *table, uint32_t index)
{
	return (struct node *)(table->nodes + index * table->stride);
}

static void *entry_at(const struct table *table, uint32_t index)
{
	return index ? node_at(table, index) + 1 : NULL;
}

/* Its older neighbour knows the index, which spares a division. */
static uint32_t index_of(const struct table *table, const void *entry)
{
	return node_at(table, ((const struct node *)entry - 1)->older)->newer;
}

static size_t bucket_bytes(const struct table *table)
{
	return ((size_t)table->bucket_mask + 1) * sizeof(*table->buckets);
}

struct table *table_new(size_t capacity, size_t key_bytes, size_t entry_bytes)
{
	struct table *table = memory_new(1, sizeof(*table));

	table->capacity = capacity;
	table->key_bytes = key_bytes;
	table->stride = sizeof(struct node) + roundup(entry_bytes, sizeof(struct node));
	while (table->bucket_mask < capacity)
		table->bucket_mask = table->bucket_mask << 1 | 1;
	table->buckets = memory_reserve(bucket_bytes(table));
	table->nodes = memory_reserve((capacity + 1) * table->stride);
	return table;
}

void table_free(struct table *table)
{
	if (!table)
		return;
	memory_release(table->buckets, bucket_bytes(table));
	memory_release(table->nodes, (table->capacity + 1) * table->stride);
	free(table);
}

void table_on_evict(struct table *table, void (*evict)(void *owner, void *entry), void *owner)
{
	table->evict = evict;
	table->owner = owner;
}

static void unlink_by_age(struct table *table, const struct node *node)
{
	node_at(table, node->older)->newer = node->newer;
	node_at(table, node->newer)->older = node->older;
}

static void link_as_newest(struct table *table, uint32_t index)
{
	struct node *head = node_at(table, 0);
	struct node *node = node_at(table, index);

	node->older = head->older;
	node->newer = 0;
	node_at(table, head->older)->newer = index;
	head->older = index;
}

/* Most keys are of these sizes, for which the compiler then makes no loop and no call. */
static inline uint32_t hash_key(const struct table *table, const void *key)
{
	uint32_t word;

	if (table->key_bytes == sizeof(uint64_t))
		return (uint32_t)hash_bytes(key, sizeof(uint64_t));
	if (table->key_bytes != sizeof(word))
		return (uint32_t)hash_bytes(key, table->key_bytes);
	memcpy(&word, key, sizeof(word));
	return (uint32_t)hash_mix(0, word);
}

static inline bool is_key(const struct table *table, const void *entry, const void *key)
{
	if (table->key_bytes == sizeof(uint64_t))
		return memcmp(entry, key, sizeof(uint64_t)) == 0;
	if (table->key_bytes == sizeof(uint32_t))
		return memcmp(entry, key, sizeof(uint32_t)) == 0;
	return memcmp(entry, key, table->key_bytes) == 0;
}

static inline void *find(const struct table *table, const void *key, uint32_t hash)
{
	for (uint32_t index = table->buckets[hash & table->bucket_mask]; index;) {
		struct node *node = node_at(table, index);

		if (node->hash == hash && is_key(table, node + 1, key))
			return node + 1;
		index = node->chain;
	}
	return NULL;
}

void *table_find(const struct table *table, const void *key)
{
	return find(table, key, hash_key(table, key));
}

void table_touch(struct table *table, void *entry)
{
	uint32_t index = index_of(table, entry);

	unlink_by_age(table, node_at(table, index));
	link_as_newest(table, index);
}

void table_remove(struct table *table, void *entry)
{
	uint32_t index = index_of(table, entry);
	struct node *node = node_at(table, index);
	uint32_t *link = &table->buckets[node->hash & table->bucket_mask];

	while (*link != index)
		link = &node_at(table, *link)->chain;
	*link = node->chain;
	unlink_by_age(table, node);
	node->chain = table->free_list;
	table->free_list = index;
	table->count--;
}

/* Returns a zeroed node, evicting for it if need be. */
static uint32_t take_node(struct table *table)
{
	uint32_t index;

	if (table->count == table->capacity) {
		if (table->evict)
			table->evict(table->owner, table_oldest(table));
		table_remove(table, table_oldest(table));
		table->evictions++;
	}
	table->count++;
	if (!table->free_list)
		return ++table->used;

	index = table->free_list;
	table->free_list = node_at(table, index)->chain;
	memset(node_at(table, index), 0, table->stride);
	return index;
}

static void *add(struct table *table, const void *key, uint32_t hash)
{
	uint32_t index = take_node(table);
	uint32_t *bucket = &table->buckets[hash & table->bucket_mask];
	struct node *node = node_at(table, index);

	node->hash = hash;
	node->chain = *bucket;
	*bucket = index;
	link_as_newest(table, index);
	return memcpy(node + 1, key, table->key_bytes);
}

void *table_get(struct table *table, const void *key, bool *added)
{
	uint32_t hash = hash_key(table, key);
	void *entry = find(table, key, hash);

	if (added)
		*added = !entry;
	if (!entry)
		return add(table, key, hash);
	table_touch(table, entry);
	return entry;
}

void *table_oldest(const struct table *table)
{
	return entry_at(table, node_at(table, 0)->newer);
}

void *table_newer(const struct table *table, const void *entry)
{
	return entry_at(table, ((const struct node *)entry - 1)->newer);
}

size_t table_count(const struct table *table)
{
	return table->count;
}

uint64_t table_evictions(const struct table *table)
{
	return table->evictions;
}
