/* cause.h: who or what is to blame, in the same words for frames, fences, VMs and stays. */
#pragma once

#include "core/activity.h"
#include "core/field.h"
#include "core/span.h"

#define FENCE_TEXT_BYTES 24
#define PROCESS_BYTES 32

/* A fence, job or thread as a user knows it. */
struct owner {
	char fence[FENCE_TEXT_BYTES];
	char timeline[SPAN_NAME_BYTES];
	char device[SPAN_NAME_BYTES];
	char process[PROCESS_BYTES];
	uint64_t pid;
	uint64_t tid;
	uint64_t cpu;
};

#define NO_OWNER ((struct owner){ .pid = UNKNOWN, .tid = UNKNOWN, .cpu = UNKNOWN })

#define THREAD_FIELDS(parent, prefix)                                                      \
	FIELD_AS("process", parent, prefix process, TEXT, "The name of the process."),     \
		FIELD_AS("pid", parent, prefix pid, NUMBER, "Its id, else the thread's."), \
		FIELD_AS("tid", parent, prefix tid, NUMBER, "The thread."),                \
		FIELD_AS("cpu", parent, prefix cpu, NUMBER, "Where the thread was then.")
#define OWNER_FIELDS(parent, prefix)                                                          \
	FIELD_AS("fence", parent, prefix fence, TEXT, "CONTEXT:SEQNO, each cut to 32 bits."), \
		FIELD_AS("timeline", parent, prefix timeline, TEXT, "Its timeline or ring."), \
		FIELD_AS("device", parent, prefix device, TEXT, "Its device."),               \
		THREAD_FIELDS(parent, prefix)

/* The field table says what each means, and what its name is. */
enum cause_kind {
	CAUSE_UNKNOWN,
	CAUSE_PROCESS,
	CAUSE_VM,
	CAUSE_LIMIT,
	CAUSE_EXIT,
	CAUSE_HYPERVISOR,
	CAUSE_JOB,
	CAUSE_FENCE,
	CAUSE_DISPLAY,
	CAUSE_MEMORY,
	CAUSE_PAUSED,
	CAUSE_DISK,
	CAUSE_VMM,
	CAUSE_KERNEL,
	CAUSE_WAKEUP,
	CAUSE_OTHER,
};

struct cause {
	const char *kind; /* NULL if it is unknown */
	char name[VM_NAME_BYTES];
	struct owner owner;
};

extern const struct field_table cause_fields;

const char *cause_kind_name(enum cause_kind kind);

/* @name may be NULL. It leaves the owner as it is. */
void cause_set(struct cause *cause, enum cause_kind kind, const char *name);

/* Blames the VM that @other belongs to, or else its process. */
void cause_set_thread(struct cause *cause, struct threads *threads,
		      const struct other_thread *other);
