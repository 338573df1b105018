/*
 * kvm_account.h: where one vCPU's time goes. The BPF programs and the replay of
 * a capture run this same state machine, and the daemon reads its sums.
 *
 * Its time off the CPU comes from its thread's clock, which the scheduler's hooks keep.
 */
#pragma once

#include "sched_state.h"

/* Reasons past the last but one share the last row. */
#define ACCOUNT_ROWS 32
#define ACCOUNT_OTHER_CODE UINT64_MAX
/* Eight to a power of two, up to 17 s. */
#define ACCOUNT_BUCKETS 256

/* A phase that is younger may yet turn out to be a halt, so readers leave it out. */
#define ACCOUNT_UNDECIDED_NS 100000000

enum vcpu_phase { PHASE_UNKNOWN, PHASE_GUEST, PHASE_KERNEL, PHASE_VMM };

enum vcpu_sum {
	SUM_GUEST,
	SUM_KERNEL,
	SUM_VMM,
	SUM_HALTED,
	SUM_POLL,
	SUM_WAIT,
	SUM_BLOCKED,
	SUM_TIMES,
	/* The parts of SUM_BLOCKED. */
	SUM_MEMORY = SUM_TIMES,
	SUM_FROZEN,
	SUM_IN_VMM,
	SUM_IN_KERNEL,
	SUM_PAUSED,
	SUM_OFFLINE,
	SUM_DURATIONS,
	SUM_VMM_EXITS = SUM_DURATIONS,
	SUM_MMIO,
	SUM_PORT,
	SUM_FAULTS,
	SUM_HALTS,
	SUM_UNPAIRED,
	SUM_COUNT,
};

/* Of the exit that is being handled. */
enum exit_flag {
	EXIT_HALTS = 1 << 0,
	/* A stage-2 fault: memory that is not there, unless it turns out to be a device. */
	EXIT_FAULTS = 1 << 1,
	EXIT_DEVICE = 1 << 2,
	EXIT_RETURNED = 1 << 3,
	/* KVM_RUN returned for a signal, which is how a VMM fetches a vCPU to pause it. */
	EXIT_INTERRUPTED = 1 << 4,
};

#define ACCOUNT_DEVICES 16
#define DEVICE_IS_PORT (1ULL << 63)

/* An address keeps its row while it has most of that row's exits, so @lead is a lower bound. */
struct device_row {
	uint64_t address;
	uint64_t lead;
};

struct vcpu_clock {
	uint32_t sequence;
	uint32_t phase;
	uint32_t flags;
	uint32_t halting_rows;
	/* If it is set before the first event, the waits from then on count. */
	struct moment since;
	uint64_t sums[SUM_COUNT];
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

	/* The exit that is being handled: its row plus 1, or 0. */
	uint32_t open_row;
	uint32_t row_count;
	uint64_t exit_began_ns;
	uint64_t exit_ns;

	struct device_row devices[ACCOUNT_DEVICES];
	uint8_t row_hints[64];
	uint64_t codes[ACCOUNT_ROWS];
	struct exit_row rows[ACCOUNT_ROWS];
};

/* An exit that has just ended; @length_ns is 0 if none has. */
struct stall {
	uint64_t began_ns;
	uint64_t length_ns;
	uint64_t code;
};

/* Without a branch, as the verifier would follow each. */
SHARED_INLINE uint64_t account_bucket(uint64_t ns)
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

/* The open phase up to @now: how long it ran, waited and slept. */
SHARED_INLINE struct moment account_open_part(const struct vcpu_clock *clock,
					      const struct moment *now)
{
	struct moment part = { .waited_ns = now->waited_ns - clock->since.waited_ns,
			       .slept_ns = now->slept_ns - clock->since.slept_ns,
			       .blocked_ns = now->blocked_ns - clock->since.blocked_ns,
			       .stopped_ns = now->stopped_ns - clock->since.stopped_ns };

	part.ns = less(now->ns, clock->since.ns + part.waited_ns + part.slept_ns);
	return part;
}

/* What a sleep in the open phase is, if the thread was not stopped. See account_unasked(). */
SHARED_INLINE enum vcpu_sum account_sleep_kind(const struct vcpu_clock *clock,
					       const struct moment *part)
{
	bool lasting = part->ns + part->waited_ns + part->slept_ns >= ACCOUNT_UNDECIDED_NS;

	if (clock->phase == PHASE_VMM && clock->flags & EXIT_INTERRUPTED && lasting)
		return SUM_PAUSED;
	if (clock->flags & EXIT_HALTS)
		return SUM_HALTED;
	if (clock->phase == PHASE_VMM)
		return SUM_IN_VMM;
	if (clock->flags & EXIT_FAULTS)
		return SUM_MEMORY;
	/* KVM parks a vCPU that is off, or was never started, with no event. */
	return lasting ? SUM_OFFLINE : SUM_IN_KERNEL;
}

/* An uninterruptible sleep is no pause, also if it follows one, as a fault on resuming does. */
SHARED_INLINE enum vcpu_sum account_unasked(enum vcpu_sum kind)
{
	return kind == SUM_PAUSED ? SUM_IN_VMM : kind == SUM_OFFLINE ? SUM_IN_KERNEL : kind;
}

/* Adds @part to the sums of the open phase, and returns what the open exit cost in it. */
SHARED_INLINE uint64_t account_add_part(struct vcpu_clock *clock, const struct moment *part)
{
	uint64_t asleep_ns = part->slept_ns - part->stopped_ns;
	enum vcpu_sum kind;

	if (clock->phase == PHASE_UNKNOWN) {
		clock->sums[SUM_WAIT] += clock->since.ns ? part->waited_ns : 0;
		return 0;
	}
	clock->sums[bounded(clock->phase - PHASE_GUEST, 4)] += part->ns;
	clock->sums[SUM_WAIT] += part->waited_ns;
	if (!part->slept_ns)
		return part->ns;
	kind = account_sleep_kind(clock, part);
	clock->sums[SUM_FROZEN] += part->stopped_ns;
	clock->sums[bounded(kind, 16)] += asleep_ns - part->blocked_ns;
	clock->sums[bounded(account_unasked(kind), 16)] += part->blocked_ns;
	clock->sums[SUM_BLOCKED] += kind == SUM_HALTED ? part->stopped_ns : part->slept_ns;
	if (kind == SUM_HALTED)
		return part->ns;
	return part->ns + (kind >= SUM_PAUSED ? part->blocked_ns : asleep_ns);
}

SHARED_ONCE int account_turn(struct vcpu_account *account, const struct moment *now,
			     enum vcpu_phase next)
{
	struct moment part;

	if (!account || !now)
		return 0;
	part = account_open_part(&account->clock, now);
	account->exit_ns += account_add_part(&account->clock, &part);
	account->clock.since = *now;
	account->clock.phase = next;
	return 0;
}

SHARED_INLINE uint64_t account_find_row(struct vcpu_account *account, uint64_t code)
{
	uint32_t row;

	for (row = 0; row < account->row_count && row < ACCOUNT_ROWS - 1; row++)
		if (account->codes[row] == code)
			return row;
	row = bounded(row, ACCOUNT_ROWS);
	account->codes[row] = row == ACCOUNT_ROWS - 1 ? ACCOUNT_OTHER_CODE : code;
	account->row_count = row + 1;
	return row;
}

SHARED_INLINE void account_exit(struct vcpu_account *account, const struct moment *now,
				uint64_t code, uint32_t flags)
{
	struct vcpu_clock *clock = &account->clock;
	uint8_t *hint = &account->row_hints[code % sizeof(account->row_hints)];
	uint64_t row = bounded(*hint, ACCOUNT_ROWS);

	sequence_step(&clock->sequence);
	if (row >= account->row_count || account->codes[row] != code)
		*hint = row = account_find_row(account, code);
	row = bounded(row, ACCOUNT_ROWS);
	account->rows[row].count++;

	clock->sums[SUM_UNPAIRED] += clock->phase > PHASE_GUEST;
	account_turn(account, now, PHASE_KERNEL);
	clock->flags = flags | (clock->halting_rows >> row & EXIT_HALTS);
	account->open_row = row + 1;
	account->exit_began_ns = now->ns;
	account->exit_ns = 0;
	sequence_step(&clock->sequence);
}

SHARED_INLINE void account_close_exit(struct vcpu_account *account, struct stall *stall)
{
	uint64_t index = bounded(account->open_row - 1, ACCOUNT_ROWS);
	struct exit_row *row = &account->rows[index];
	uint64_t length_ns = account->exit_ns;

	row->time_ns += length_ns;
	row->buckets[bounded(account_bucket(length_ns), ACCOUNT_BUCKETS)]++;
	if (length_ns > row->recent_max_ns)
		row->recent_max_ns = length_ns;
	*stall = (struct stall){ account->exit_began_ns, length_ns, account->codes[index] };
	account->open_row = 0;
}

SHARED_INLINE void account_entry(struct vcpu_account *account, const struct moment *now,
				 struct stall *stall)
{
	struct vcpu_clock *clock = &account->clock;

	sequence_step(&clock->sequence);
	clock->sums[SUM_UNPAIRED] += clock->phase == PHASE_GUEST;
	account_turn(account, now, PHASE_GUEST);
	clock->sums[SUM_FAULTS] += !!(clock->flags & EXIT_FAULTS);
	clock->flags = 0;
	if (account->open_row)
		account_close_exit(account, stall);
	sequence_step(&clock->sequence);
}

/* KVM_RUN begins. */
SHARED_INLINE void account_run(struct vcpu_account *account, const struct moment *now)
{
	struct vcpu_clock *clock = &account->clock;

	sequence_step(&clock->sequence);
	clock->sums[SUM_UNPAIRED] += clock->phase == PHASE_GUEST || clock->phase == PHASE_KERNEL;
	account_turn(account, now, PHASE_KERNEL);
	sequence_step(&clock->sequence);
}

/* KVM_RUN returns. With no exit since the last return, it was told to at once. */
SHARED_INLINE void account_return(struct vcpu_account *account, const struct moment *now,
				  bool interrupted)
{
	struct vcpu_clock *clock = &account->clock;

	sequence_step(&clock->sequence);
	clock->sums[SUM_VMM_EXITS]++;
	account_turn(account, now, PHASE_VMM);
	clock->flags |=
		interrupted || clock->flags & EXIT_RETURNED ? EXIT_INTERRUPTED : EXIT_RETURNED;
	sequence_step(&clock->sequence);
}

/* The open exit is for the device at @address. KVM may tell of one exit several times. */
SHARED_INLINE void account_device(struct vcpu_account *account, uint64_t address)
{
	struct device_row *row =
		&account->devices[bounded(address * 0x9e3779b97f4a7c15 >> 60, ACCOUNT_DEVICES)];

	if (account->clock.flags & EXIT_DEVICE)
		return;
	account->clock.flags = (account->clock.flags | EXIT_DEVICE) & ~EXIT_FAULTS;
	account->clock.sums[address & DEVICE_IS_PORT ? SUM_PORT : SUM_MMIO]++;
	if (!row->lead)
		row->address = address;
	row->lead += row->address == address ? 1 : -1;
}

/*
 * A halt of @halt_ns has ended, of which KVM counted @polled_ns as polling. Where
 * that is not known it is UINT64_MAX, and polling is all of the halt's time on a CPU.
 * If the sleep was not seen, the whole halt counts as one.
 */
SHARED_INLINE void account_halt(struct vcpu_account *account, const struct moment *now,
				uint64_t halt_ns, uint64_t polled_ns, bool slept)
{
	struct vcpu_clock *clock = &account->clock;
	struct moment part = account_open_part(clock, now);
	uint64_t off_ns = part.waited_ns + part.slept_ns;
	uint64_t on_cpu_ns = less(halt_ns, off_ns);

	sequence_step(&clock->sequence);
	if (on_cpu_ns > polled_ns && (off_ns || !slept))
		on_cpu_ns = polled_ns;
	if (on_cpu_ns > part.ns)
		on_cpu_ns = part.ns;
	if (clock->phase != PHASE_UNKNOWN) {
		clock->sums[bounded(slept && !off_ns ? SUM_HALTED : SUM_POLL, 8)] += on_cpu_ns;
		clock->since.ns += on_cpu_ns;
	} else if (clock->since.ns && slept) {
		uint64_t seen_ns = part.ns + off_ns;

		clock->sums[SUM_HALTED] +=
			less(seen_ns < halt_ns ? seen_ns : halt_ns, part.waited_ns);
	}
	/*
	 * A hypercall can halt too; its first long sleep was already given out as offline.
	 * After a fault, x86 halts the vCPU until the page has come.
	 */
	if (!(clock->flags & (EXIT_HALTS | EXIT_FAULTS)) && account->open_row)
		clock->halting_rows |= 1U << bounded(account->open_row - 1, ACCOUNT_ROWS);
	if (part.ns + off_ns < ACCOUNT_UNDECIDED_NS && !(clock->flags & EXIT_FAULTS))
		clock->flags |= EXIT_HALTS;
	clock->sums[SUM_HALTS]++;
	account_turn(account, now, PHASE_KERNEL);
	sequence_step(&clock->sequence);
}
