/* memory.h: allocation at start-up. Having no memory then is fatal, here. */
#pragma once

#include <stddef.h>

/* Zeroed; release with free(). Never NULL. */
__attribute__((returns_nonnull, malloc)) void *memory_new(size_t count, size_t size);

/*
 * Zeroed pages that become resident only once touched, so a table can be sized
 * for its bound and cost only what is in use. Never NULL.
 */
__attribute__((returns_nonnull)) void *memory_reserve(size_t bytes);
void memory_release(void *pages, size_t bytes);

/* Returns @memory, which a library has just allocated, unless it is NULL. */
__attribute__((returns_nonnull)) void *memory_must(void *memory);
