/* vm_loss.h: where one VM's time was lost, as the collector "kvm" tells it to `why`. */
#pragma once

#include "core/cause.h"

#define VM_LOSS_LIMIT 28

struct loss {
	struct cause cause;
	/* Such as "waiting behind the VM noisy". */
	char words[VM_NAME_BYTES + 48];
	char cgroup[CGROUP_BYTES];
	uint64_t lost_ns;
	double share;
};

struct vm_loss {
	char name[VM_NAME_BYTES];
	uint32_t pid; /* its process, or else its one thread */
	/* None of its vCPUs has run since we began to look. */
	bool dormant;
	enum window window;
	/* Of all its vCPUs together; 0 if the scheduler was not seen. */
	uint64_t wall_ns;
	/* What the rules count: a pause and the handling of exits are left out. */
	uint64_t lost_ns;
	/* The longest first. */
	size_t count;
	struct loss losses[VM_LOSS_LIMIT];

	/* The vCPU that has been held longest and still is; 0 if none. */
	uint32_t held_tid;
	uint64_t held_since_ns;
	const char *held_words;

	/* If there is no such VM: some that there are, with commas. */
	char known[300];
};
