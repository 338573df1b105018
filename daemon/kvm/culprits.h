/*
 * culprits.h: whom one vCPU waited behind. The kernel sums that by process as each
 * wait ends; the vCPU's waiting is shared out by those sums, so that the rows add
 * up to it exactly.
 */
#pragma once

#include "core/cause.h"
#include "core/rolling.h"
#include "sched/sched.h"

enum { BEHIND_OTHERS, BEHIND_LIMIT, BEHIND_WAKEUP, BEHIND_NAMED, BEHIND_ROWS = BEHIND_NAMED + 8 };

/* Processes of one name are one culprit, as a build's compilers are. */
struct culprit_name {
	enum cause_kind kind;
	uint32_t pid;
	char name[VM_NAME_BYTES];
	char cgroup[CGROUP_BYTES];
	/* To follow "waited": "behind the VM noisy". */
	char words[VM_NAME_BYTES + 32];
};

struct culprits {
	/* Blamed by the kernel, and not yet shared out. */
	uint64_t pending_ns[BEHIND_ROWS];
	struct culprit_name names[BEHIND_ROWS];
	struct rolling rolling;
	uint64_t rows[ROLLING_ROWS][BEHIND_ROWS];
};

/* Takes what the scheduler has blamed up to @now_ns. @culprits starts zeroed. */
void culprits_take(struct culprits *culprits, const struct environment *environment,
		   struct watch *watch, uint64_t now_ns);

/* Shares out @wait_ns, which passed in @span. Returns the part that was throttled. */
uint64_t culprits_give(struct culprits *culprits, uint64_t wait_ns, struct interval span);

struct culprit_figures {
	const char *kind;
	const struct culprit_name *who;
	const char *name;
	const char *cgroup;
	uint64_t pid;
	uint64_t wait_ns[WINDOW_COUNT];
};

/* The culprits of one or more vCPUs; past the limit, the least join the others. */
#define VM_CULPRIT_LIMIT 16
struct culprit_sums {
	size_t count;
	struct culprit_figures rows[VM_CULPRIT_LIMIT + BEHIND_ROWS];
};

/* The rows borrow from @culprits, and the longest wait since start comes first. */
void culprit_sums_read(struct culprit_sums *sums, const struct culprits *culprits, uint64_t now_ns,
		       enum window widest);
void culprit_sums_add(struct culprit_sums *sums, const struct culprit_sums *more);

/* NULL if nobody was waited for in @window. */
const struct culprit_figures *culprit_sums_worst(const struct culprit_sums *sums,
						 enum window window);
