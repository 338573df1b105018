/*
 * proc.h: fills the table of threads from /proc. A thread's status never waits,
 * and is read when it is asked for, as it may be gone a moment later. A command
 * line can wait for swap, and a cgroup for a global lock: the worker reads those.
 */
#pragma once

#include "core/collector.h"

/* Live only. It serves environment->threads until it is freed. */
struct proc *proc_new(const struct environment *environment);
void proc_free(struct proc *proc);

/* False in a child pid namespace, where /proc numbers threads otherwise than the kernel does. */
bool proc_is_usable(const struct proc *proc);

/* Frees what is kept of a thread and, if it was the first, of its process. */
void proc_forget(const struct environment *environment, uint32_t tid);

/* Has the cgroup of @tid's process read soon. */
void proc_find_cgroup(const struct environment *environment, uint32_t tid);

/*
 * @tid is a vCPU, so its process is a VM: it is named at once by what the table
 * knows and, live, soon by its command line and cgroup.
 */
void proc_name_vm(const struct environment *environment, uint32_t tid);
