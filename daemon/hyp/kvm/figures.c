#include "hyp/kvm/figures.h"

#include <string.h>

#define TIME(key, sum, text)                                             \
	FIELD_AS(key "_ns", struct kvm_window, times[sum], NUMBER, text, \
		 .metric = key "_seconds_total")

static const struct field window_rows[] = {
	FIELD(struct kvm_window, wall_ns, NUMBER,
	      "The time accounted for: the next seven, summed."),
	TIME("guest", SUM_GUEST, "From entry to exit, with the world switch."),
	TIME("kernel", SUM_KERNEL, "Handling exits in the host's kernel."),
	TIME("vmm", SUM_VMM, "Running in the VMM, between calls of KVM_RUN."),
	TIME("halted", SUM_HALTED, "Asleep because the guest was idle."),
	TIME("poll", SUM_POLL, "On a CPU while the guest was idle."),
	TIME("wait", SUM_WAIT, "Ready to run, and waiting for a CPU."),
	TIME("blocked", SUM_BLOCKED, "Asleep for another cause: a page fault, a lock, a pause."),
	FIELD(struct kvm_window, hyp_ns, NUMBER,
	      "At EL2, by the hypervisor's trace. It overlaps guest_ns if wall_ns is known."),
	FIELD(struct kvm_window, guest_exits, NUMBER, "Exits from the guest."),
	FIELD(struct kvm_window, vmm_exits, NUMBER, "Returns from KVM_RUN.",
	      .metric = "vmm_exits_total"),
	FIELD(struct kvm_window, halts, NUMBER, "Halts that ended.", .metric = "halts_total"),
	FIELD(struct kvm_window, unpaired, NUMBER,
	      "Events whose partner was not logged, as the exit of a fast path.",
	      .metric = "unpaired_total"),
	FIELD(struct kvm_window, max_exit_ns, NUMBER, "The longest exit."),
	FIELD(struct kvm_window, max_wait_ns, NUMBER, "The longest wait for a CPU that has ended."),
	FIELD(struct kvm_window, exits_per_s, REAL, "Exits in a second."),
	FIELD(struct kvm_window, overhead_share, REAL, "kernel_ns and vmm_ns over wall_ns."),
	FIELD(struct kvm_window, wait_share, REAL, "wait_ns over wall_ns."),
};
const struct field_table kvm_window_fields =
	FIELD_TABLE("VcpuTime", struct kvm_window, window_rows);

#define EXIT_SUMS                                                                          \
	FIELD(struct exit_window, count, NUMBER, "Exits.", .metric = "exits_total"),       \
		FIELD(struct exit_window, per_s, REAL, "Exits in a second."),              \
		FIELD(struct exit_window, time_ns, NUMBER,                                 \
		      "From each exit to the next entry, less halts and waits for a CPU.", \
		      .metric = "exit_seconds_total"),                                     \
		FIELD_AS("max_ns", struct exit_window, quantiles.max_ns, NUMBER, "The longest.")

static const struct field exit_sum_rows[] = { EXIT_SUMS };
static const struct field_table exit_sum_fields =
	FIELD_TABLE("ExitSums", struct exit_window, exit_sum_rows);

static const struct field exit_time_rows[] = {
	EXIT_SUMS,
	FIELD_AS("p50_ns", struct exit_window, quantiles.p50_ns, NUMBER,
		 "The median, within 6.25%."),
	FIELD_AS("p99_ns", struct exit_window, quantiles.p99_ns, NUMBER, "The 99th percentile."),
	FIELD_AS("p999_ns", struct exit_window, quantiles.p999_ns, NUMBER,
		 "The 99.9th percentile."),
};
static const struct field_table exit_time_fields =
	FIELD_TABLE("ExitTimes", struct exit_window, exit_time_rows);

#define REASON                                                                  \
	FIELD(struct exit_figures, reason, STRING, "The kernel's name for it.", \
	      .flags = FIELD_LABEL)
#define WINDOW(key, window, text, fields) \
	FIELD_AS(key, struct exit_figures, windows[window], OBJECT, text, .table = &fields)

static const struct field vcpu_exit_rows[] = {
	REASON,
	WINDOW("total", WINDOW_TOTAL, "Since start.", exit_time_fields),
	WINDOW("last_1s", WINDOW_1S, "The last whole second.", exit_sum_fields),
	WINDOW("last_10s", WINDOW_10S, "The last 10 whole seconds.", exit_sum_fields),
	WINDOW("last_60s", WINDOW_60S, "The last 60 whole seconds.", exit_sum_fields),
};
const struct field_table vcpu_exit_fields =
	FIELD_TABLE("VcpuExit", struct exit_figures, vcpu_exit_rows);

static const struct field machine_exit_rows[] = {
	REASON,
	FIELD_WINDOWS(struct exit_figures, windows, &exit_time_fields),
};
const struct field_table machine_exit_fields =
	FIELD_TABLE("MachineExit", struct exit_figures, machine_exit_rows);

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

void kvm_sums_of_vcpu(struct kvm_sums *sums, const struct kvm_vcpu *vcpu, uint64_t now_ns)
{
	sums->lifetime = (struct interval){ vcpu->began_ns, vcpu->sampled_ns };
	sums->reason_count = 0;
	rolling_read(&vcpu->rolling, now_ns, sums->rows);
	for (size_t i = 0; i < vcpu->exit_count; i++)
		add_tally(sums, &vcpu->exits[i].tally, now_ns);
}

void kvm_sums_of_machine(struct kvm_sums *sums, const struct kvm_model *model, uint64_t now_ns)
{
	sums->lifetime = model->observed;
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
	if (!(sight & SEES_SWITCHES))
		out->times[SUM_BLOCKED] = UNKNOWN;
	if (~sight & (SEES_SWITCHES | SEES_WAKEUPS))
		out->times[SUM_WAIT] = out->max_wait_ns = UNKNOWN;
}

void kvm_figures_fill(struct kvm_window windows[WINDOW_COUNT], const struct kvm_sums *sums,
		      unsigned int sight, uint64_t now_ns)
{
	for (enum window window = 0; window < WINDOW_COUNT; window++) {
		const struct vcpu_row *row = &sums->rows[window];
		struct kvm_window *out = &windows[window];

		*out = (struct kvm_window){
			.guest_exits = row->exits,
			.vmm_exits = row->sums[SUM_VMM_EXITS],
			.halts = row->sums[SUM_HALTS],
			.unpaired = row->sums[SUM_UNPAIRED],
			.max_exit_ns = row->max_exit_ns ?: UNKNOWN,
			.max_wait_ns = row->max_wait_ns ?: UNKNOWN,
			.exits_per_s = per_second(row->exits, sums, window, now_ns),
			.hyp_ns = UNKNOWN,
		};
		for (size_t i = 0; i < SUM_TIMES; i++)
			out->wall_ns += out->times[i] = row->sums[i];
		hide_unseen(out, sight);
		out->wait_share = ratio(out->times[SUM_WAIT], out->wall_ns);
		/* Unless halts are told apart, idle time would pass for overhead. */
		out->overhead_share = ratio(out->times[SUM_HALTED] == UNKNOWN ?
						    UNKNOWN :
						    row->sums[SUM_KERNEL] + row->sums[SUM_VMM],
					    out->wall_ns);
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
				row->time_ns,
				per_second(row->count, sums, window, now_ns),
				{ UNKNOWN, UNKNOWN, UNKNOWN, row->max_ns ?: UNKNOWN },
			};
		}
		exits[i].windows[WINDOW_TOTAL].quantiles =
			exit_times_quantiles(reason->times, reason->rows[WINDOW_TOTAL].max_ns);
	}
}
