/*
 * table.h: a hash table of fixed capacity that evicts the entry used least
 * recently. An entry is a struct that begins with its key; keys are compared as
 * bytes, so zero their padding. An entry stays at its address until it goes.
 * Nothing is allocated after table_new(), and unused entries are not resident.
 */
#pragma once

#include "common/util.h"

struct table;

struct table *table_new(size_t capacity, size_t key_bytes, size_t entry_bytes);
void table_free(struct table *table);

/* @evict sees each entry that is about to be pushed out; it must not add or remove. */
void table_on_evict(struct table *table, void (*evict)(void *owner, void *entry), void *owner);

/* NULL if absent. It does not count as a use. */
void *table_find(const struct table *table, const void *key);

/* Finds or adds, and counts as a use. A new entry is zero but for its key. */
void *table_get(struct table *table, const void *key, bool *added);

void table_touch(struct table *table, void *entry);
void table_remove(struct table *table, void *entry);

/* From the least to the most recently used; NULL at the end. */
void *table_oldest(const struct table *table);
void *table_newer(const struct table *table, const void *entry);

size_t table_count(const struct table *table);
uint64_t table_evictions(const struct table *table);

/* The body must not remove or touch entries. */
#define TABLE_FOR_EACH(table, entry) \
	for ((entry) = table_oldest(table); (entry); (entry) = table_newer(table, entry))
