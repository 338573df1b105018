/*
 * kvm_account.h: where one vCPU's time goes. The BPF programs and the replay of
 * a capture run this same state machine, and the daemon reads its sums.
 *
 * KVM's hooks run in the vCPU's thread and may be preempted, so they and the
 * scheduler's hooks write different members, each under its own sequence count.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ACCOUNT_INLINE static inline __attribute__((always_inline))

/* Reasons past the last but one share the last row. */
#define ACCOUNT_ROWS 32
#define ACCOUNT_OTHER_CODE UINT64_MAX
/* Eight to a power of two, up to 17 s. */
#define ACCOUNT_BUCKETS 256

/* A phase that is younger may yet turn out to be a halt, so readers leave it out. */
#define ACCOUNT_UNDECIDED_NS 100000000

enum vcpu_phase { PHASE_UNKNOWN, PHASE_GUEST, PHASE_KERNEL, PHASE_VMM };
enum vcpu_place { PLACE_CPU, PLACE_RUN_QUEUE, PLACE_ASLEEP, PLACE_GONE };

enum vcpu_sum {
	SUM_GUEST,
	SUM_KERNEL,
	SUM_VMM,
	SUM_HALTED,
	SUM_POLL,
	SUM_WAIT,
	SUM_BLOCKED,
	SUM_TIMES,
	SUM_VMM_EXITS = SUM_TIMES,
	SUM_HALTS,
	SUM_UNPAIRED,
	SUM_COUNT,
};

/* A time, and how long the thread had been off the CPU by then. */
struct moment {
	uint64_t ns;
	uint64_t waited_ns;
	uint64_t slept_ns;
};

struct vcpu_clock {
	/* KVM's side. */
	uint32_t sequence;
	uint32_t phase;
	uint32_t halting;
	uint32_t halting_rows;
	struct moment since;
	uint64_t sums[SUM_COUNT];

	/* The scheduler's side; @off.ns is when the thread came to its place. */
	uint32_t place_sequence;
	uint32_t place;
	struct moment off;
};

/* A reader may set a recent maximum back to 0. */
struct exit_row {
	uint64_t count;
	uint64_t time_ns;
	uint64_t recent_max_ns;
	uint32_t buckets[ACCOUNT_BUCKETS];
};

/* Starts zeroed. */
struct vcpu_account {
	struct vcpu_clock clock;
	uint64_t recent_max_wait_ns;

	/* The exit that is being handled: its row plus 1, or 0. */
	uint32_t open_row;
	uint32_t row_count;
	uint64_t exit_began_ns;
	uint64_t exit_ns;

	uint8_t row_hints[64];
	uint64_t codes[ACCOUNT_ROWS];
	struct exit_row rows[ACCOUNT_ROWS];
};

/* An exit or a wait that has just ended; @length_ns is 0 if none has. */
struct stall {
	uint64_t began_ns;
	uint64_t length_ns;
	uint64_t code;
};

/* BPF has no barrier but an atomic operation, which x86 does not need. */
ACCOUNT_INLINE void account_step(uint32_t *sequence)
{
	__asm__ volatile("" ::: "memory");
#ifdef __TARGET_ARCH_arm64
	__sync_lock_test_and_set(sequence, *sequence + 1);
#else
	++*sequence;
#endif
	__asm__ volatile("" ::: "memory");
}

ACCOUNT_INLINE uint64_t account_less(uint64_t from, uint64_t amount)
{
	return from > amount ? from - amount : 0;
}

/* Without a branch, as the verifier would follow each. */
ACCOUNT_INLINE uint64_t account_bucket(uint64_t ns)
{
	uint64_t bits = ns >> 34 ? (1ULL << 34) - 1 : ns;
	uint64_t below = bits >> 4;
	uint64_t shift;

	below |= below >> 1;
	below |= below >> 2;
	below |= below >> 4;
	below |= below >> 8;
	below |= below >> 16;
	shift = below - (below >> 1 & 0x55555555);
	shift = (shift & 0x33333333) + (shift >> 2 & 0x33333333);
	shift = ((shift + (shift >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24 & 63;
	return (shift << 3) + (bits >> shift);
}

/* The verifier must see this mask, and the compiler must not reason it away. */
ACCOUNT_INLINE uint64_t account_index(uint64_t index, uint64_t limit)
{
	__asm__ volatile("" : "+r"(index));
	return index & (limit - 1);
}

/* The open phase up to @now: how long it ran, waited and slept. */
ACCOUNT_INLINE struct moment account_open_part(const struct vcpu_clock *clock,
					       const struct moment *now)
{
	struct moment part = { .waited_ns = now->waited_ns - clock->since.waited_ns,
			       .slept_ns = now->slept_ns - clock->since.slept_ns };

	part.ns = account_less(now->ns, clock->since.ns + part.waited_ns + part.slept_ns);
	return part;
}

/* Adds @part to the sums of the open phase, and returns what the open exit cost in it. */
ACCOUNT_INLINE uint64_t account_add_part(struct vcpu_clock *clock, const struct moment *part)
{
	if (clock->phase == PHASE_UNKNOWN)
		return 0;
	clock->sums[account_index(clock->phase - PHASE_GUEST, 4)] += part->ns;
	clock->sums[SUM_WAIT] += part->waited_ns;
	if (clock->halting) {
		clock->sums[SUM_HALTED] += part->slept_ns;
		return part->ns;
	}
	clock->sums[SUM_BLOCKED] += part->slept_ns;
	return part->ns + part->slept_ns;
}

ACCOUNT_INLINE void account_turn(struct vcpu_account *account, const struct moment *now,
				 enum vcpu_phase next)
{
	struct moment part = account_open_part(&account->clock, now);

	account->exit_ns += account_add_part(&account->clock, &part);
	account->clock.since = *now;
	account->clock.phase = next;
}

ACCOUNT_INLINE uint64_t account_find_row(struct vcpu_account *account, uint64_t code)
{
	uint32_t row;

	for (row = 0; row < account->row_count && row < ACCOUNT_ROWS - 1; row++)
		if (account->codes[row] == code)
			return row;
	row = account_index(row, ACCOUNT_ROWS);
	account->codes[row] = row == ACCOUNT_ROWS - 1 ? ACCOUNT_OTHER_CODE : code;
	account->row_count = row + 1;
	return row;
}

ACCOUNT_INLINE void account_exit(struct vcpu_account *account, const struct moment *now,
				 uint64_t code, bool halts)
{
	struct vcpu_clock *clock = &account->clock;
	uint8_t *hint = &account->row_hints[code % sizeof(account->row_hints)];
	uint64_t row = account_index(*hint, ACCOUNT_ROWS);

	account_step(&clock->sequence);
	if (row >= account->row_count || account->codes[row] != code)
		*hint = row = account_find_row(account, code);
	row = account_index(row, ACCOUNT_ROWS);
	account->rows[row].count++;

	clock->sums[SUM_UNPAIRED] += clock->phase > PHASE_GUEST;
	account_turn(account, now, PHASE_KERNEL);
	clock->halting = halts | (clock->halting_rows >> row & 1);
	account->open_row = row + 1;
	account->exit_began_ns = now->ns;
	account->exit_ns = 0;
	account_step(&clock->sequence);
}

ACCOUNT_INLINE void account_close_exit(struct vcpu_account *account, struct stall *stall)
{
	uint64_t index = account_index(account->open_row - 1, ACCOUNT_ROWS);
	struct exit_row *row = &account->rows[index];
	uint64_t length_ns = account->exit_ns;

	row->time_ns += length_ns;
	row->buckets[account_index(account_bucket(length_ns), ACCOUNT_BUCKETS)]++;
	if (length_ns > row->recent_max_ns)
		row->recent_max_ns = length_ns;
	*stall = (struct stall){ account->exit_began_ns, length_ns, account->codes[index] };
	account->open_row = 0;
}

ACCOUNT_INLINE void account_entry(struct vcpu_account *account, const struct moment *now,
				  struct stall *stall)
{
	struct vcpu_clock *clock = &account->clock;

	account_step(&clock->sequence);
	clock->sums[SUM_UNPAIRED] += clock->phase == PHASE_GUEST;
	account_turn(account, now, PHASE_GUEST);
	clock->halting = false;
	if (account->open_row)
		account_close_exit(account, stall);
	account_step(&clock->sequence);
}

/* KVM_RUN begins. */
ACCOUNT_INLINE void account_run(struct vcpu_account *account, const struct moment *now)
{
	struct vcpu_clock *clock = &account->clock;

	account_step(&clock->sequence);
	clock->sums[SUM_UNPAIRED] += clock->phase == PHASE_GUEST || clock->phase == PHASE_KERNEL;
	account_turn(account, now, PHASE_KERNEL);
	account_step(&clock->sequence);
}

/* KVM_RUN returns. */
ACCOUNT_INLINE void account_return(struct vcpu_account *account, const struct moment *now)
{
	account_step(&account->clock.sequence);
	account->clock.sums[SUM_VMM_EXITS]++;
	account_turn(account, now, PHASE_VMM);
	account_step(&account->clock.sequence);
}

/*
 * A halt of @halt_ns has ended. Nothing marks its start, so polling is that less
 * the time off the CPU. If the sleep was not seen, the whole halt counts as one.
 */
ACCOUNT_INLINE void account_halt(struct vcpu_account *account, const struct moment *now,
				 uint64_t halt_ns, bool slept)
{
	struct vcpu_clock *clock = &account->clock;
	struct moment part = account_open_part(clock, now);
	uint64_t off_ns = part.waited_ns + part.slept_ns;
	uint64_t on_cpu_ns = account_less(halt_ns, off_ns);

	account_step(&clock->sequence);
	if (on_cpu_ns > part.ns)
		on_cpu_ns = part.ns;
	if (clock->phase != PHASE_UNKNOWN) {
		clock->sums[account_index(slept && !off_ns ? SUM_HALTED : SUM_POLL, 8)] +=
			on_cpu_ns;
		clock->since.ns += on_cpu_ns;
	}
	/* A hypercall can halt too. Its first long sleep was already given out as blocked. */
	if (!clock->halting && account->open_row)
		clock->halting_rows |= 1U << account_index(account->open_row - 1, ACCOUNT_ROWS);
	clock->halting |= part.ns + off_ns < ACCOUNT_UNDECIDED_NS;
	clock->sums[SUM_HALTS]++;
	account_turn(account, now, PHASE_KERNEL);
	account_step(&clock->sequence);
}

/* How long the thread has been off the CPU by @now_ns. */
ACCOUNT_INLINE struct moment account_moment(const struct vcpu_clock *clock, uint64_t now_ns)
{
	struct moment now = { now_ns, clock->off.waited_ns, clock->off.slept_ns };

	if (clock->place == PLACE_RUN_QUEUE)
		now.waited_ns += account_less(now_ns, clock->off.ns);
	if (clock->place == PLACE_ASLEEP)
		now.slept_ns += account_less(now_ns, clock->off.ns);
	return now;
}

/* The scheduler moves the thread. */
ACCOUNT_INLINE void account_move(struct vcpu_account *account, uint64_t now_ns,
				 enum vcpu_place place, struct stall *stall)
{
	struct vcpu_clock *clock = &account->clock;
	struct moment now = account_moment(clock, now_ns);

	stall->began_ns = clock->off.ns;
	stall->length_ns = now.waited_ns - clock->off.waited_ns;
	if (stall->length_ns > account->recent_max_wait_ns)
		account->recent_max_wait_ns = stall->length_ns;

	account_step(&clock->place_sequence);
	clock->off = now;
	clock->place = place;
	account_step(&clock->place_sequence);
}
