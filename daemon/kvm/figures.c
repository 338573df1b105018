#include "kvm/figures.h"

#include <math.h>
#include <string.h>

static const struct hyp_part untraced = { { UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN },
					  NAN,
					  NAN,
					  NAN,
					  { UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN } };

/* Shapes, for rolling_merge_row(). */
static const struct rolling vcpu_shape = { sizeof(struct vcpu_row) / sizeof(uint64_t), 2 };
static const struct rolling reason_shape = { sizeof(struct reason_row) / sizeof(uint64_t), 1 };
static const struct rolling times_shape = { ACCOUNT_BUCKETS };

void kvm_sums_clear(struct kvm_sums *sums)
{
	memset(sums, 0, offsetof(struct kvm_sums, reasons));
	sums->lifetime.from_ns = NEVER;
}

static void add_tally(struct kvm_sums *sums, const struct exit_tally *tally, uint64_t now_ns)
{
	struct reason_sums *reason = &sums->reasons[sums->reason_count];

	reason->reason = tally->reason;
	reason->times = &tally->times;
	rolling_read(&tally->rolling, now_ns, reason->rows);
	sums->reason_count += reason->rows[WINDOW_TOTAL].count > 0;
}

void kvm_sums_of_vcpu(struct kvm_sums *sums, const struct kvm_vcpu *vcpu,
		      const struct report_request *request)
{
	enum window widest = request->recent_only ? WINDOW_10S : WINDOW_TOTAL;
	uint64_t now_ns = request->now_ns;

	sums->lifetime = (struct interval){ vcpu->began_ns, vcpu->sampled_ns };
	sums->reason_count = 0;
	rolling_read_within(&vcpu->rolling, now_ns, widest, sums->rows);
	culprit_sums_read(&sums->culprits, &vcpu->culprits, now_ns, widest);
	for (size_t i = 0; !request->without_exits && i < vcpu->exit_count; i++)
		add_tally(sums, &vcpu->exits[i].tally, now_ns);
}

void kvm_sums_of_machine(struct kvm_sums *sums, const struct kvm_model *model, uint64_t now_ns)
{
	sums->lifetime = model->observed;
	sums->culprits.count = 0;
	sums->reason_count = 0;
	rolling_read(&model->rolling, now_ns, sums->rows);
	for (size_t i = 0; i < model->reason_count; i++)
		add_tally(sums, &model->reasons[i]->tally, now_ns);
}

static void add_reason(struct kvm_sums *sums, const struct reason_sums *more)
{
	struct reason_sums *reason = sums->reasons;

	while (reason < sums->reasons + sums->reason_count && reason->reason != more->reason)
		reason++;
	if (reason == sums->reasons + sums->reason_count) {
		memcpy(reason, more, offsetof(struct reason_sums, merged));
		sums->reason_count++;
		return;
	}

	for (size_t window = 0; window < WINDOW_COUNT; window++)
		rolling_merge_row(&reason_shape, &reason->rows[window], &more->rows[window]);
	if (reason->times != &reason->merged)
		reason->merged = *reason->times;
	reason->times = &reason->merged;
	rolling_merge_row(&times_shape, &reason->merged, more->times);
}

void kvm_sums_add(struct kvm_sums *sums, const struct kvm_sums *more)
{
	sums->lifetime.from_ns = MIN(sums->lifetime.from_ns, more->lifetime.from_ns);
	sums->lifetime.to_ns = MAX(sums->lifetime.to_ns, more->lifetime.to_ns);
	for (size_t window = 0; window < WINDOW_COUNT; window++)
		rolling_merge_row(&vcpu_shape, &sums->rows[window], &more->rows[window]);
	culprit_sums_add(&sums->culprits, &more->culprits);
	for (size_t i = 0; i < more->reason_count; i++)
		add_reason(sums, &more->reasons[i]);
}

static double per_second(uint64_t count, const struct kvm_sums *sums, enum window window,
			 uint64_t now_ns)
{
	return ratio(count, window_overlap_ns(window, now_ns, sums->lifetime)) * NS_PER_S;
}

/* Time that the source cannot tell apart lies in the state that it interrupted. */
static void hide_unseen(struct kvm_window *out, unsigned int sight)
{
	if (!(sight & SEES_RETURNS))
		out->times[SUM_VMM] = out->vmm_exits = UNKNOWN;
	if (!(sight & SEES_HALTS))
		out->times[SUM_POLL] = out->halts = UNKNOWN;
	if (!(sight & (SEES_HALTS | SEES_SWITCHES)))
		out->times[SUM_HALTED] = UNKNOWN;
	for (size_t i = SUM_BLOCKED; i < SUM_DURATIONS && !(sight & SEES_SWITCHES); i++)
		out->times[i] = UNKNOWN;
	if (~sight & (SEES_SWITCHES | SEES_WAKEUPS))
		out->times[SUM_WAIT] = out->max_wait_ns = out->throttled_ns = out->lost_ns =
			UNKNOWN;
	if (!(sight & SEES_DEVICES))
		out->mmio_exits = out->port_exits = out->page_faults = UNKNOWN;
	if (!(sight & SEES_ENTRIES))
		out->times[SUM_GUEST] = out->times[SUM_KERNEL] = UNKNOWN;
}

const char *kvm_hold_words(enum vcpu_sum sum)
{
	static const char *const words[SUM_DURATIONS] = {
		[SUM_WAIT] = "waiting for a CPU",
		[SUM_MEMORY] = "blocked in page faults",
		[SUM_FROZEN] = "stopped by a signal or the freezer",
		[SUM_IN_VMM] = "blocked in its VMM",
		[SUM_IN_KERNEL] = "blocked in the host's kernel",
		[SUM_PAUSED] = "paused",
		[SUM_OFFLINE] = "offline",
	};

	return words[sum];
}

uint64_t kvm_lost_ns(const struct vcpu_row *row)
{
	uint64_t ns = row->sums[SUM_WAIT];

	for (size_t i = SUM_MEMORY; i < SUM_PAUSED; i++)
		ns += row->sums[i];
	return ns;
}

static void add_losses(struct kvm_window *out, const struct kvm_sums *sums, enum window window)
{
	const struct culprit_figures *culprit = culprit_sums_worst(&sums->culprits, window);
	const struct vcpu_row *row = &sums->rows[window];
	enum vcpu_sum worst = SUM_MEMORY;

	for (enum vcpu_sum i = SUM_MEMORY; i < SUM_PAUSED; i++)
		worst = row->sums[i] > row->sums[worst] ? i : worst;
	out->lost_share = ratio(out->lost_ns, out->wall_ns);
	out->blocked_share =
		ratio(out->times[SUM_BLOCKED] == UNKNOWN ? UNKNOWN :
							   kvm_lost_ns(row) - row->sums[SUM_WAIT],
		      out->wall_ns);
	out->wait_cause = culprit && out->wait_share > 0 ? culprit->who->words : NULL;
	out->blocked_cause = out->blocked_share > 0 ? kvm_hold_words(worst) : NULL;
}

void kvm_figures_fill(struct kvm_window windows[WINDOW_COUNT], const struct kvm_sums *sums,
		      unsigned int sight, uint64_t now_ns)
{
	for (enum window window = 0; window < WINDOW_COUNT; window++) {
		const struct vcpu_row *row = &sums->rows[window];
		struct kvm_window *out = &windows[window];

		*out = (struct kvm_window){
			.traced = untraced,
			.guest_exits = row->exits,
			.vmm_exits = row->sums[SUM_VMM_EXITS],
			.throttled_ns = row->throttled_ns,
			.lost_ns = kvm_lost_ns(row),
			.mmio_exits = row->sums[SUM_MMIO],
			.port_exits = row->sums[SUM_PORT],
			.page_faults = row->sums[SUM_FAULTS],
			.halts = row->sums[SUM_HALTS],
			.unpaired = row->sums[SUM_UNPAIRED],
			.max_exit_ns = row->max_exit_ns ?: UNKNOWN,
			.max_wait_ns = row->max_wait_ns ?: UNKNOWN,
			.exits_per_second = per_second(row->exits, sums, window, now_ns),
		};
		for (size_t i = 0; i < SUM_TIMES; i++)
			out->wall_ns += row->sums[i];
		memcpy(out->times, row->sums, sizeof(out->times));
		hide_unseen(out, sight);
		out->guest_share = ratio(out->times[SUM_GUEST], out->wall_ns);
		out->wait_share = ratio(out->times[SUM_WAIT], out->wall_ns);
		/* Unless halts are told apart, idle time would pass for overhead. */
		out->overhead_share = ratio(out->times[SUM_HALTED] == UNKNOWN ||
							    out->times[SUM_KERNEL] == UNKNOWN ?
						    UNKNOWN :
						    row->sums[SUM_KERNEL] + row->sums[SUM_VMM],
					    out->wall_ns);
		add_losses(out, sums, window);
	}
}

void kvm_figures_fill_exits(struct exit_figures *exits, const struct kvm_sums *sums,
			    const struct kvm_model *model, uint64_t now_ns)
{
	for (size_t i = 0; i < sums->reason_count; i++) {
		const struct reason_sums *reason = &sums->reasons[i];

		exits[i].reason = model->reasons[reason->reason]->name;
		for (enum window window = 0; window < WINDOW_COUNT; window++) {
			const struct reason_row *row = &reason->rows[window];

			exits[i].windows[window] = (struct exit_window){
				row->count,
				model->sight & SEES_ENTRIES ? row->time_ns : UNKNOWN,
				per_second(row->count, sums, window, now_ns),
				{ UNKNOWN, UNKNOWN, UNKNOWN, row->max_ns ?: UNKNOWN },
			};
		}
		exits[i].windows[WINDOW_TOTAL].quantiles =
			exit_times_quantiles(reason->times, reason->rows[WINDOW_TOTAL].max_ns);
	}
}
