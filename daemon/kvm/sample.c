/* Moves what is new in an account into the model's sums. */
#include <string.h>

#include "kvm/model.h"

/* Both as of one instant. */
static bool copy_clocks(struct vcpu_clock *clock, struct thread_clock *thread,
			const struct vcpu_account *account, const struct watch *watch)
{
	for (int tries = 0; tries < 10; tries++)
		if (sequence_copy(clock, &account->clock, sizeof(*clock),
				  &account->clock.sequence) &&
		    sequence_copy(thread, &watch->clock, offsetof(struct thread_clock, waker),
				  &watch->clock.sequence) &&
		    clock->sequence == __atomic_load_n(&account->clock.sequence, __ATOMIC_ACQUIRE))
			return true;
	return false;
}

static struct vcpu_hold find_hold(const struct vcpu_clock *clock, const struct thread_clock *thread,
				  const struct moment *part, uint64_t now_ns)
{
	struct vcpu_hold hold = { SUM_WAIT, thread->wait_began_ns };

	if (thread->state != THREAD_WAITING)
		hold = (struct vcpu_hold){ account_sleep_kind(clock, part), thread->since.ns };
	if (thread->state == THREAD_BLOCKED)
		hold.sum = account_unasked(hold.sum);
	if (thread->state == THREAD_STOPPED)
		hold.sum = SUM_FROZEN;
	if (thread->state < THREAD_WAITING || thread->state == THREAD_GONE ||
	    (clock->phase == PHASE_UNKNOWN && hold.sum != SUM_WAIT) || hold.sum == SUM_HALTED ||
	    now_ns < hold.since_ns + ACCOUNT_UNDECIDED_NS)
		hold.since_ns = 0;
	return hold;
}

/*
 * A guest may run, halt or starve for minutes with no event, so the open phase
 * counts too, as far as later events cannot give its time to another state.
 */
static struct vcpu_hold add_open_phase(struct vcpu_clock *clock, const struct thread_clock *thread,
				       uint64_t now_ns)
{
	struct moment now = thread_moment(thread, MAX(now_ns, thread->since.ns));
	struct moment part = account_open_part(clock, &now);
	bool old = less(now.ns, clock->since.ns) >= ACCOUNT_UNDECIDED_NS;
	struct vcpu_hold hold = find_hold(clock, thread, &part, now.ns);

	if (old || clock->phase == PHASE_GUEST ||
	    (clock->phase == PHASE_KERNEL && clock->flags & EXIT_HALTS)) {
		account_add_part(clock, &part);
		clock->sums[SUM_KERNEL] -= clock->phase == PHASE_KERNEL ? part.ns : 0;
	}
	return hold;
}

/* How far @value is past *@seen, which then catches up. */
static uint64_t take_new(uint64_t *seen, uint64_t value)
{
	uint64_t more = less(value, *seen);

	*seen += more;
	return more;
}

static uint64_t take_maximum(uint64_t *recent)
{
	return *recent ? __atomic_exchange_n(recent, 0, __ATOMIC_RELAXED) : 0;
}

static struct exit_tally *find_tally(struct kvm_vcpu *vcpu, unsigned int reason)
{
	struct exit_tally *tally;

	for (size_t i = 0; i < vcpu->exit_count; i++)
		if (vcpu->exits[i].tally.reason == reason)
			return &vcpu->exits[i].tally;
	if (vcpu->exit_count == ACCOUNT_ROWS)
		return &vcpu->exits[ACCOUNT_ROWS - 1].tally;

	tally = &vcpu->exits[vcpu->exit_count++].tally;
	/* The last one takes all that are left. */
	tally->reason = vcpu->exit_count == ACCOUNT_ROWS ? 0 : reason;
	rolling_init(&tally->rolling, tally->rows, sizeof(struct reason_row), 1);
	return tally;
}

static void find_new_rows(struct kvm_model *model, struct kvm_vcpu *vcpu,
			  const struct vcpu_account *account)
{
	/* A row's code is written before its first count. */
	while (vcpu->row_count < ACCOUNT_ROWS &&
	       __atomic_load_n(&account->rows[vcpu->row_count].count, __ATOMIC_ACQUIRE)) {
		uint64_t code = account->codes[vcpu->row_count];

		vcpu->tally_of_row[vcpu->row_count++] = find_tally(
			vcpu,
			code == ACCOUNT_OTHER_CODE ? 0 : model->reason_of(model->source, code));
	}
}

static void sample_buckets(struct kvm_reason *reason, struct exit_tally *tally, uint32_t *seen,
			   const uint32_t *buckets, uint64_t time_ns)
{
	struct exit_times *second = rolling_at(&reason->recent_times, time_ns);

	for (size_t i = 0; i < ACCOUNT_BUCKETS; i++) {
		/* The kernel's counters wrap. */
		uint32_t more = __atomic_load_n(&buckets[i], __ATOMIC_RELAXED) - seen[i];

		if (!more)
			continue;
		seen[i] += more;
		tally->times.buckets[i] += more;
		reason->tally.times.buckets[i] += more;
		second->buckets[i] += more;
	}
}

static struct reason_row sample_row(struct kvm_model *model, struct exit_tally *tally,
				    struct exit_row *seen, struct exit_row *row,
				    struct interval span)
{
	struct kvm_reason *reason = model->reasons[tally->reason];
	struct reason_row news = { take_new(&seen->count, row->count),
				   take_new(&seen->time_ns, row->time_ns),
				   take_maximum(&row->recent_max_ns) };

	if (news.count || news.time_ns || news.max_ns) {
		rolling_spread(&tally->rolling, &news, span);
		rolling_spread(&reason->tally.rolling, &news, span);
		sample_buckets(reason, tally, seen->buckets, row->buckets, interval_middle(span));
	}
	return news;
}

static void add_row(struct kvm_model *model, struct kvm_vcpu *vcpu, const struct vcpu_row *row,
		    struct interval span)
{
	rolling_spread(&vcpu->rolling, row, span);
	rolling_spread(&model->rolling, row, span);
}

/* A long phase that was not given out while it was open reaches back past the last sample. */
static void sample_times(struct kvm_model *model, struct kvm_vcpu *vcpu,
			 const struct vcpu_clock *clock, struct interval span)
{
	struct vcpu_row news = { 0 };
	uint64_t length_ns = 0;

	for (size_t i = 0; i < SUM_TIMES; i++)
		length_ns += news.sums[i] = take_new(&vcpu->seen[i], clock->sums[i]);
	for (size_t i = SUM_TIMES; i < SUM_DURATIONS; i++)
		news.sums[i] = take_new(&vcpu->seen[i], clock->sums[i]);
	if (length_ns > span.to_ns - span.from_ns + ACCOUNT_UNDECIDED_NS)
		span.from_ns = less(span.to_ns, length_ns);
	news.throttled_ns = culprits_give(&vcpu->culprits, news.sums[SUM_WAIT], span);
	add_row(model, vcpu, &news, span);
}

bool kvm_model_sample(struct kvm_model *model, struct kvm_vcpu *vcpu, struct vcpu_account *account,
		      struct watch *watch, uint64_t now_ns)
{
	struct vcpu_row news = { 0 };
	struct thread_clock thread;
	struct vcpu_clock clock;
	struct interval span;

	if (!copy_clocks(&clock, &thread, account, watch))
		return false;
	now_ns = MAX(vcpu->sampled_ns, thread.state == THREAD_GONE ? thread.since.ns : now_ns);
	/* Without the scheduler's events, a thread that has ended would seem to run on. */
	if (model->sight & SEES_SWITCHES)
		vcpu->hold = add_open_phase(&clock, &thread, now_ns);
	span = (struct interval){ vcpu->sampled_ns, now_ns };
	sample_times(model, vcpu, &clock, span);

	for (size_t i = SUM_DURATIONS; i < SUM_COUNT; i++)
		news.sums[i] = take_new(&vcpu->seen[i], clock.sums[i]);
	if (news.sums[SUM_MMIO] || news.sums[SUM_PORT])
		memcpy(vcpu->devices, account->devices, sizeof(vcpu->devices));
	find_new_rows(model, vcpu, account);
	for (size_t i = 0; i < vcpu->row_count; i++) {
		struct reason_row exits = sample_row(model, vcpu->tally_of_row[i],
						     &vcpu->exits[i].seen, &account->rows[i], span);

		news.exits += exits.count;
		news.max_exit_ns = MAX(news.max_exit_ns, exits.max_ns);
	}
	news.max_wait_ns = take_maximum(&watch->recent_max_wait_ns);
	add_row(model, vcpu, &news, span);
	model->exits += news.exits;
	vcpu->sampled_ns = now_ns;
	return thread.state == THREAD_GONE;
}
