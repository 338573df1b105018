/* figures.h: the KVM model's sums as they are reported, for a vCPU, a VM or the machine. */
#pragma once

#include "core/collector.h"
#include "kvm/model.h"

/* UNKNOWN or NAN where the source cannot tell. */
struct kvm_window {
	uint64_t wall_ns;
	uint64_t times[SUM_DURATIONS];
	uint64_t throttled_ns;
	uint64_t lost_ns;
	uint64_t guest_exits;
	uint64_t vmm_exits;
	uint64_t mmio_exits;
	uint64_t port_exits;
	uint64_t page_faults;
	uint64_t halts;
	uint64_t unpaired;
	uint64_t max_exit_ns;
	uint64_t max_wait_ns;
	double exits_per_second;
	double overhead_share;
	double wait_share;
	double blocked_share;
	double lost_share;
	double guest_share;
	const char *wait_cause;
	const char *blocked_cause;
	/* Of a vCPU or VM, from the hypervisor's trace. */
	struct hyp_part traced;
};

struct exit_window {
	uint64_t count;
	uint64_t time_ns;
	double per_second;
	struct quantiles quantiles;
};

struct exit_figures {
	const char *reason;
	struct exit_window windows[WINDOW_COUNT];
};

/* Sums of one or more vCPUs. Begin with kvm_sums_clear(). */
struct kvm_sums {
	struct interval lifetime;
	struct vcpu_row rows[WINDOW_COUNT];
	struct culprit_sums culprits;
	size_t reason_count;
	struct reason_sums {
		unsigned int reason;
		struct reason_row rows[WINDOW_COUNT];
		const struct exit_times *times;
		struct exit_times merged;
	} reasons[KVM_REASON_LIMIT];
};

void kvm_sums_clear(struct kvm_sums *sums);
void kvm_sums_of_vcpu(struct kvm_sums *sums, const struct kvm_vcpu *vcpu,
		      const struct report_request *request);
void kvm_sums_of_machine(struct kvm_sums *sums, const struct kvm_model *model, uint64_t now_ns);
void kvm_sums_add(struct kvm_sums *sums, const struct kvm_sums *more);

void kvm_figures_fill(struct kvm_window windows[WINDOW_COUNT], const struct kvm_sums *sums,
		      unsigned int sight, uint64_t now_ns);

/* Fills @sums->reason_count of @exits. Only the total has quantiles. */
void kvm_figures_fill_exits(struct exit_figures *exits, const struct kvm_sums *sums,
			    const struct kvm_model *model, uint64_t now_ns);

/* Of SUM_WAIT or a part of SUM_BLOCKED: "blocked in page faults" and so on. */
const char *kvm_hold_words(enum vcpu_sum sum);

/* Waits, and the blocks that nobody asked for. */
uint64_t kvm_lost_ns(const struct vcpu_row *row);
