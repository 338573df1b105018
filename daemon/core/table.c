#include "core/table.h"

#include "common/hash.h"
#include "core/memory.h"

#define CACHE_LINE_BYTES 64
#define PREFETCH_LIMIT_BYTES 512
/* Buckets are touched at random, so a few entries make all of them resident. */
#define SPARSE_LIMIT 65535

/*
 * One for each entry, but kept apart: the nodes of a large table fit in the
 * cache, and its entries do not. Links are indices; node 0 heads the list by age.
 */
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
	struct node *nodes;
	char *entries;
};

static void *entry_at(const struct table *table, uint32_t index)
{
	return table->entries + (index - 1) * table->stride;
}

static void *entry_or_null(const struct table *table, uint32_t index)
{
	return index ? entry_at(table, index) : NULL;
}

static uint32_t index_of(const struct table *table, const void *entry)
{
	return (size_t)((const char *)entry - table->entries) / table->stride + 1;
}

static size_t bucket_bytes(const struct table *table)
{
	return ((size_t)table->bucket_mask + 1) * sizeof(*table->buckets);
}

static size_t node_bytes(const struct table *table)
{
	return (table->capacity + 1) * sizeof(*table->nodes);
}

struct table *table_new(size_t capacity, size_t key_bytes, size_t entry_bytes)
{
	struct table *table = memory_new(1, sizeof(*table));

	table->capacity = capacity;
	table->key_bytes = key_bytes;
	table->stride = roundup(entry_bytes, _Alignof(max_align_t));
	/* Most buckets stay empty: each step along a chain is a mispredicted branch. */
	while (table->bucket_mask < MAX(MIN(2 * capacity, SPARSE_LIMIT), capacity - 1))
		table->bucket_mask = table->bucket_mask << 1 | 1;
	table->buckets = memory_reserve(bucket_bytes(table));
	table->nodes = memory_reserve(node_bytes(table));
	table->entries = memory_reserve(capacity * table->stride);
	return table;
}

void table_free(struct table *table)
{
	if (!table)
		return;
	memory_release(table->buckets, bucket_bytes(table));
	memory_release(table->nodes, node_bytes(table));
	memory_release(table->entries, table->capacity * table->stride);
	free(table);
}

void table_on_evict(struct table *table, void (*evict)(void *owner, void *entry), void *owner)
{
	table->evict = evict;
	table->owner = owner;
}

static inline void unlink_by_age(struct node *nodes, uint32_t index)
{
	uint32_t older = nodes[index].older, newer = nodes[index].newer;

	nodes[older].newer = newer;
	nodes[newer].older = older;
}

static inline void link_as_newest(struct node *nodes, uint32_t index)
{
	uint32_t newest = nodes[0].older;

	nodes[index].older = newest;
	nodes[index].newer = 0;
	nodes[newest].newer = index;
	nodes[0].older = index;
}

static inline void touch(struct node *nodes, uint32_t index)
{
	unlink_by_age(nodes, index);
	link_as_newest(nodes, index);
}

static void remove_at(struct table *table, uint32_t index)
{
	struct node *node = &table->nodes[index];
	uint32_t *link = &table->buckets[node->hash & table->bucket_mask];

	while (*link != index)
		link = &table->nodes[*link].chain;
	*link = node->chain;
	unlink_by_age(table->nodes, index);
	node->chain = table->free_list;
	table->free_list = index;
	table->count--;
}

static void evict_oldest(struct table *table)
{
	uint32_t next;

	if (table->evict)
		table->evict(table->owner, table_oldest(table));
	remove_at(table, table->nodes[0].newer);
	table->evictions++;

	/*
	 * The next to go has long left the cache. This is no function of its own
	 * because gcc drops the call of one that only prefetches.
	 */
	next = table->nodes[0].newer;
	__builtin_prefetch(&table->buckets[table->nodes[next].hash & table->bucket_mask]);
	for (size_t at = 0; next && at < MIN(table->stride, PREFETCH_LIMIT_BYTES);
	     at += CACHE_LINE_BYTES)
		__builtin_prefetch((char *)entry_at(table, next) + at);
}

/* Returns the index of a zeroed entry, evicting for it if need be. */
static uint32_t take_index(struct table *table)
{
	uint32_t index;

	if (table->count == table->capacity)
		evict_oldest(table);
	table->count++;
	if (!table->free_list)
		return ++table->used;

	index = table->free_list;
	table->free_list = table->nodes[index].chain;
	memset(entry_at(table, index), 0, table->stride);
	return index;
}

static void *add(struct table *table, const void *key, uint32_t hash)
{
	uint32_t index = take_index(table);
	uint32_t *bucket = &table->buckets[hash & table->bucket_mask];

	table->nodes[index].hash = hash;
	table->nodes[index].chain = *bucket;
	*bucket = index;
	link_as_newest(table->nodes, index);
	return memcpy(entry_at(table, index), key, table->key_bytes);
}

/*
 * Most keys are of 4 or 8 bytes. These are inlined with @size a constant, for
 * which the compiler makes no loop and no call.
 */
#define SIZED static inline __attribute__((always_inline))

SIZED uint32_t hash_key(const void *key, size_t size)
{
	uint64_t word = 0;

	if (size > sizeof(word))
		return (uint32_t)hash_bytes(key, size);
	memcpy(&word, key, size);
	/* A product carries bits only upwards, so the high half is folded down first. */
	return (uint32_t)hash_mix(word >> 29, word);
}

SIZED uint32_t find_index(const struct table *table, const void *key, size_t size, uint32_t hash)
{
	uint32_t index = table->buckets[hash & table->bucket_mask];

	while (index &&
	       (table->nodes[index].hash != hash || memcmp(entry_at(table, index), key, size) != 0))
		index = table->nodes[index].chain;
	return index;
}

SIZED void *find(const struct table *table, const void *key, size_t size)
{
	return entry_or_null(table, find_index(table, key, size, hash_key(key, size)));
}

SIZED void *get(struct table *table, const void *key, size_t size, bool *added)
{
	uint32_t hash = hash_key(key, size);
	uint32_t index = find_index(table, key, size, hash);

	if (added)
		*added = !index;
	if (!index)
		return add(table, key, hash);
	touch(table->nodes, index);
	return entry_at(table, index);
}

/* Out of line, or the short keys would pay for saving the registers that these need. */
static __attribute__((noinline)) void *find_any(const struct table *table, const void *key)
{
	return find(table, key, table->key_bytes);
}

static __attribute__((noinline)) void *get_any(struct table *table, const void *key, bool *added)
{
	return get(table, key, table->key_bytes, added);
}

void *table_find(const struct table *table, const void *key)
{
	if (table->key_bytes == sizeof(uint64_t))
		return find(table, key, sizeof(uint64_t));
	if (table->key_bytes == sizeof(uint32_t))
		return find(table, key, sizeof(uint32_t));
	return find_any(table, key);
}

void *table_get(struct table *table, const void *key, bool *added)
{
	if (table->key_bytes == sizeof(uint64_t))
		return get(table, key, sizeof(uint64_t), added);
	if (table->key_bytes == sizeof(uint32_t))
		return get(table, key, sizeof(uint32_t), added);
	return get_any(table, key, added);
}

void table_touch(struct table *table, void *entry)
{
	touch(table->nodes, index_of(table, entry));
}

void table_remove(struct table *table, void *entry)
{
	remove_at(table, index_of(table, entry));
}

void *table_oldest(const struct table *table)
{
	return entry_or_null(table, table->nodes[0].newer);
}

void *table_newer(const struct table *table, const void *entry)
{
	return entry_or_null(table, table->nodes[index_of(table, entry)].newer);
}

size_t table_count(const struct table *table)
{
	return table->count;
}

uint64_t table_evictions(const struct table *table)
{
	return table->evictions;
}
