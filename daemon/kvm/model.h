/*
 * model.h: the vCPUs that we know, with their sums by the second. It does no
 * work for each exit: it samples a vCPU's account, about once a second, and
 * spreads what is new over the time since the last sample. Pure but for mapping
 * a vCPU's pages.
 */
#pragma once

#include "core/rolling.h"
#include "core/span.h"
#include "kernel/vm_name.h"
#include "kvm/culprits.h"
#include "kvm/exit_times.h"
#include "sched/sched.h"

#define KVM_VCPU_LIMIT 4096
/* How many ended vCPUs a model can be asked to keep. */
#define KVM_ENDED_LIMIT 1024
/* Reason 0 is "other", and takes those past the limit. */
#define KVM_REASON_LIMIT 128
#define KVM_REASON_BYTES 40

/* What the source can see, besides enum sched_sight. Without one, some figures are unknown. */
enum kvm_sight {
	SEES_HALTS = 1 << 4,
	SEES_RETURNS = 1 << 5,
	SEES_ENTRIES = 1 << 6,
	SEES_DEVICES = 1 << 7,
};

struct vcpu_row {
	uint64_t sums[SUM_COUNT];
	uint64_t throttled_ns;
	uint64_t exits;
	uint64_t max_exit_ns;
	uint64_t max_wait_ns;
};

struct reason_row {
	uint64_t count;
	uint64_t time_ns;
	uint64_t max_ns;
};

/* One reason's exits, of one vCPU or of the machine. */
struct exit_tally {
	unsigned int reason;
	struct rolling rolling;
	struct reason_row rows[ROLLING_ROWS];
	struct exit_times times;
};

struct kvm_reason {
	char name[KVM_REASON_BYTES];
	struct exit_tally tally;
	struct rolling recent_times;
	struct exit_times recent_rows[ROLLING_ROWS];
};

/* What has kept a vCPU from running for a while, and still does. */
struct vcpu_hold {
	enum vcpu_sum sum;
	uint64_t since_ns; /* 0 if nothing has */
};

struct kvm_vcpu {
	uint32_t tid;
	uint32_t pid; /* 0 if the source does not tell */
	uint64_t number; /* or UNKNOWN */
	char thread[16];
	struct vm_name vm;
	uint64_t began_ns;
	uint64_t sampled_ns;
	uint64_t ended_ns; /* or NEVER */

	struct vcpu_hold hold;
	struct device_row devices[ACCOUNT_DEVICES];
	struct culprits culprits;

	uint64_t seen[SUM_COUNT];
	struct rolling rolling;
	struct vcpu_row rows[ROLLING_ROWS];

	/* By the account's row. */
	unsigned int exit_count;
	unsigned int row_count;
	struct exit_tally *tally_of_row[ACCOUNT_ROWS];
	struct vcpu_exit {
		struct exit_row seen;
		struct exit_tally tally;
	} exits[ACCOUNT_ROWS];
};

struct kvm_model {
	unsigned int sight;
	/* Of the source's times. */
	uint64_t resolution_ns;
	/* The reason of an account's code, from kvm_model_reason(). */
	unsigned int (*reason_of)(void *source, uint64_t code);
	void *source;

	struct span_ring *spans;
	/* The generation of the table of threads that the names are of. */
	uint64_t named;

	struct interval observed;
	uint64_t exits;
	uint64_t untracked_exits;
	/* When there last was one. */
	uint64_t untracked_ns;
	uint64_t lost_spans;
	uint64_t gaps;
	uint64_t forgotten_vcpus;
	struct rolling rolling;
	struct vcpu_row rows[ROLLING_ROWS];

	size_t ended_limit;
	size_t ended_count;
	size_t reason_count;
	size_t vcpu_count;
	struct kvm_reason *reasons[KVM_REASON_LIMIT];
	struct table *ids;
	/* In the order in which they came. */
	struct kvm_vcpu *vcpus[KVM_VCPU_LIMIT + KVM_ENDED_LIMIT + 1];
};

struct kvm_model *kvm_model_new(size_t ended_limit);
void kvm_model_free(struct kvm_model *model);

/* Finds or adds a reason by its name. */
unsigned int kvm_model_reason(struct kvm_model *model, const char *name);

struct kvm_vcpu *kvm_model_find(const struct kvm_model *model, uint32_t tid);

/*
 * A vCPU whose account starts at @now_ns. If we knew this thread of this process,
 * its figures carry on. NULL past KVM_VCPU_LIMIT or without memory.
 */
struct kvm_vcpu *kvm_model_begin(struct kvm_model *model, uint32_t tid, uint32_t pid,
				 uint64_t now_ns);

/* A capture may tell a vCPU's process only after its first event. */
void kvm_model_set_pid(struct kvm_model *model, struct kvm_vcpu *vcpu, uint32_t pid);

/* True if a vCPU of this process has not ended. */
bool kvm_model_runs(const struct kvm_model *model, uint32_t pid);

/* True if one of them is kept, ended or not. */
bool kvm_model_has(const struct kvm_model *model, uint32_t pid);

/* Copies the names that have changed. @named, which may be NULL, sees those vCPUs. */
void kvm_model_name(struct kvm_model *model, struct threads *threads,
		    void (*named)(void *owner, const struct kvm_vcpu *vcpu), void *owner);
/* True if they have. */
bool kvm_vcpu_name(struct kvm_vcpu *vcpu, const struct thread *thread);

/*
 * The kernel may be writing @account and @watch meanwhile. Their recent maxima
 * are set back. True if the thread has ended.
 */
bool kvm_model_sample(struct kvm_model *model, struct kvm_vcpu *vcpu, struct vcpu_account *account,
		      struct watch *watch, uint64_t now_ns);

/* After the last sample. It may free any ended vCPU, also this one. */
void kvm_model_end(struct kvm_model *model, struct kvm_vcpu *vcpu);

/* Add the span of a long exit that ended at @now_ns, and of a long wait. */
void kvm_model_exit(struct kvm_model *model, const struct kvm_vcpu *vcpu, const struct stall *stall,
		    unsigned int cpu, uint64_t now_ns);
void kvm_model_wait(struct kvm_model *model, const struct kvm_vcpu *vcpu, struct interval when,
		    unsigned int cpu);

static inline void kvm_model_miss_exits(struct kvm_model *model, uint64_t count, uint64_t now_ns)
{
	model->untracked_exits += count;
	model->untracked_ns = count ? now_ns : model->untracked_ns;
}

/* vCPUs of one process are one VM; one whose process is unknown is its own. */
static inline uint32_t kvm_vcpu_vm(const struct kvm_vcpu *vcpu)
{
	return vcpu->pid ?: vcpu->tid;
}
