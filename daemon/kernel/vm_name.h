/* vm_name.h: a VM's name as its operator knows it. The process chose it, so it is untrusted. */
#pragma once

#include "core/threads.h"

struct vm_name {
	char name[VM_NAME_BYTES];
	const char *vmm; /* NULL if it is none that we know */
	char process[16];
	char cgroup[CGROUP_BYTES];
	char uuid[UUID_BYTES];
};

/* Any part may be empty. */
struct vm_clues {
	const char *arguments; /* as /proc/PID/cmdline has them, and then a NUL */
	size_t arguments_bytes;
	const char *cgroups; /* as /proc/PID/cgroup has them */
	const char *process;
	const char *thread;
	uint32_t pid;
	/* A child of init: its service is its own, and not that of a shell or of cron. */
	bool is_daemon;
};

struct vm_name vm_name_from(const struct vm_clues *clues);

/* Reads the clues from /proc, which may block. Unless @is_vm, only the cgroup is of use. */
struct vm_name vm_name_read(uint32_t pid, const char *process, const char *thread, bool is_vm);

/* Our own string for the VMM called @name, or NULL. */
const char *vmm_name_find(const char *name);

/* True if either is as a VMM that we know names its program, or its vCPUs. */
bool vmm_is_named(const char *process, const char *thread);

/* The UID of the Kubernetes pod that @cgroup lies in; else empty. */
void pod_from_cgroup(char pod[UUID_BYTES], const char *cgroup);
