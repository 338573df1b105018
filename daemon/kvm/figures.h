/* figures.h: the KVM model's sums as they are reported, for a vCPU, a VM or the machine. */
#pragma once

#include "core/stays.h"
#include "kvm/model.h"

/* UNKNOWN or NAN where the source cannot tell. */
struct kvm_window {
	uint64_t wall_ns;
	uint64_t times[SUM_TIMES];
	uint64_t guest_exits;
	uint64_t vmm_exits;
	uint64_t halts;
	uint64_t unpaired;
	uint64_t max_exit_ns;
	uint64_t max_wait_ns;
	double exits_per_second;
	double overhead_share;
	double wait_share;
	double guest_share;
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
	size_t reason_count;
	struct reason_sums {
		unsigned int reason;
		struct reason_row rows[WINDOW_COUNT];
		const struct exit_times *times;
		struct exit_times merged;
	} reasons[KVM_REASON_LIMIT];
};

void kvm_sums_clear(struct kvm_sums *sums);
void kvm_sums_of_vcpu(struct kvm_sums *sums, const struct kvm_vcpu *vcpu, uint64_t now_ns);
void kvm_sums_of_machine(struct kvm_sums *sums, const struct kvm_model *model, uint64_t now_ns);
void kvm_sums_add(struct kvm_sums *sums, const struct kvm_sums *more);

void kvm_figures_fill(struct kvm_window windows[WINDOW_COUNT], const struct kvm_sums *sums,
		      unsigned int sight, uint64_t now_ns);

/* Fills @sums->reason_count of @exits. Only the total has quantiles. */
void kvm_figures_fill_exits(struct exit_figures *exits, const struct kvm_sums *sums,
			    const struct kvm_model *model, uint64_t now_ns);
