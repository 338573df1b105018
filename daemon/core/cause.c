#include "core/cause.h"

#include "common/text.h"

static const char *const kinds[] = {
	[CAUSE_PROCESS] = "process",
	[CAUSE_VM] = "vm",
	[CAUSE_LIMIT] = "limit",
	[CAUSE_EXIT] = "exit",
	[CAUSE_HYPERVISOR] = "hypervisor",
	[CAUSE_JOB] = "job",
	[CAUSE_FENCE] = "fence",
	[CAUSE_DISPLAY] = "display",
	[CAUSE_MEMORY] = "memory",
	[CAUSE_PAUSED] = "paused",
	[CAUSE_DISK] = "disk",
	[CAUSE_VMM] = "vmm",
	[CAUSE_KERNEL] = "kernel",
	[CAUSE_WAKEUP] = "wakeup",
	[CAUSE_OTHER] = "other",
};

static const struct field rows[] = {
	FIELD(struct cause, kind, STRING,
	      "process, vm: it had the CPU, or was late. limit: a cgroup's CPU limit. exit: the "
	      "host's handling of one. hypervisor: a stay there. job: on a GPU ring. fence: one "
	      "that is no job. display: its driver. memory: page faults. paused: by its VMM, a "
	      "signal or the freezer. disk: I/O that the guest waited for. vmm, kernel: asleep "
	      "there. wakeup: an idle CPU was slow to wake. other: too many to name. More may be "
	      "added."),
	FIELD(struct cause, name, TEXT,
	      "The process, VM or cgroup; the reason of an exit or a stay; the process of a job or "
	      "fence, or else its timeline; the device of a display."),
	OWNER_FIELDS(struct cause, owner.),
};
const struct field_table cause_fields = FIELD_TABLE("Cause", struct cause, rows);

const char *cause_kind_name(enum cause_kind kind)
{
	return kinds[kind];
}

void cause_set(struct cause *cause, enum cause_kind kind, const char *name)
{
	cause->kind = kinds[kind];
	TEXT_SET(cause->name, name);
}

void cause_set_thread(struct cause *cause, struct threads *threads,
		      const struct other_thread *other)
{
	const struct thread *thread = threads_get(threads, other->tid);

	cause->owner = NO_OWNER;
	cause->owner.tid = other->tid;
	cause->owner.pid = other->pid ?: thread->pid ?: other->tid;
	TEXT_SET(cause->owner.process, thread->process[0] ? thread->process : other->name);
	if (thread->vm[0])
		cause_set(cause, CAUSE_VM, thread->vm);
	else
		cause_set(cause, CAUSE_PROCESS, cause->owner.process);
}
