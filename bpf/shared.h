/* shared.h: for the code that runs both in BPF and in the daemon. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SHARED_INLINE static inline __attribute__((always_inline))

/* Calls @step(0, @context), @step(1, @context) and so on, until one does not return 0. */
#ifdef __bpf__
#define SHARED_LOOP(count, step, context) bpf_loop(count, step, context, 0)
#else
#define SHARED_LOOP(count, step, context) \
	for (uint32_t turn = 0; turn < (count) && !step(turn, context); turn++)
#endif

/* The verifier follows a global function once, and not for each caller. Its pointers may be NULL.
 */
#ifdef __bpf__
#define SHARED_ONCE __attribute__((noinline))
#else
#define SHARED_ONCE static inline
#endif

/* Whoever takes a free slot makes it ready; the daemon clears and frees it. */
enum slot_state { SLOT_FREE, SLOT_TAKEN, SLOT_READY };

/* BPF has no barrier but an atomic operation, which x86 does not need. */
SHARED_INLINE void sequence_step(uint32_t *sequence)
{
	__asm__ volatile("" ::: "memory");
#ifdef __TARGET_ARCH_arm64
	__sync_lock_test_and_set(sequence, *sequence + 1);
#else
	++*sequence;
#endif
	__asm__ volatile("" ::: "memory");
}

SHARED_INLINE uint64_t less(uint64_t from, uint64_t amount)
{
	return from > amount ? from - amount : 0;
}

/* @limit is a power of two. The verifier must see this mask, so the compiler may not drop it. */
SHARED_INLINE uint64_t bounded(uint64_t index, uint64_t limit)
{
	__asm__ volatile("" : "+r"(index));
	return index & (limit - 1);
}

struct slot_search {
	uint64_t *states;
	uint32_t found;
};

#define SLOT_LIMIT 8192

static inline long try_slot(uint32_t index, struct slot_search *search)
{
	uint64_t *state = &search->states[bounded(index, SLOT_LIMIT)];

	if (*state != SLOT_FREE || __sync_val_compare_and_swap(state, SLOT_FREE, SLOT_TAKEN))
		return 0;
	search->found = index;
	return 1;
}

/* Who has which value of an array. The daemon sets @count once it can follow them. */
struct slot_table {
	uint64_t count;
	uint64_t used;
	uint64_t states[SLOT_LIMIT];
};

/* The lowest free slot, now taken; SLOT_LIMIT if there is none. */
SHARED_INLINE uint32_t slot_take(struct slot_table *table)
{
	struct slot_search search = { table->states, SLOT_LIMIT };

	if (table->used < table->count)
		SHARED_LOOP(table->count, try_slot, &search);
	return *(volatile uint32_t *)&search.found;
}

SHARED_INLINE void slot_make_ready(struct slot_table *table, uint32_t index)
{
	__sync_fetch_and_add(&table->used, 1);
	__sync_lock_test_and_set(&table->states[bounded(index, SLOT_LIMIT)], SLOT_READY);
}

#ifndef __bpf__

/* A writer that was preempted halfway is not waited for: the next reading catches up. */
static inline bool sequence_copy(void *copy, const void *data, uint64_t size,
				 const uint32_t *sequence)
{
	for (int tries = 0; tries < 100; tries++) {
		uint32_t before = __atomic_load_n(sequence, __ATOMIC_ACQUIRE);

		__builtin_memcpy(copy, data, size);
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (!(before & 1) && before == __atomic_load_n(sequence, __ATOMIC_RELAXED))
			return true;
	}
	return false;
}

static inline bool slot_is_ready(const struct slot_table *table, uint32_t index)
{
	return __atomic_load_n(&table->states[index], __ATOMIC_ACQUIRE) == SLOT_READY;
}

/* Once its value has been cleared. */
static inline void slot_free(struct slot_table *table, uint32_t index)
{
	__atomic_store_n(&table->states[index], SLOT_FREE, __ATOMIC_RELEASE);
	__atomic_fetch_sub(&table->used, 1, __ATOMIC_RELEASE);
}

#endif
