/*
 * threads.h: the one table that says who a thread is. Events tell it what they
 * know; live, /proc is asked for the rest, on the worker. So an entry may grow
 * a moment after its first use: keep thread ids, and look the names up late.
 */
#pragma once

#include "common/util.h"

#define THREAD_NAME_BYTES 16
#define VM_NAME_BYTES 128
#define UUID_BYTES 37
#define CGROUP_BYTES 200
/* The threads used last are kept. */
#define THREAD_TABLE_LIMIT 16384

/* A text that is not known is empty. */
struct thread {
	uint32_t tid;
	uint32_t pid; /* 0 if it is not known */
	char name[THREAD_NAME_BYTES];
	char process[THREAD_NAME_BYTES];
	char cgroup[CGROUP_BYTES];
	/* Set once its process is known to run vCPUs. The process chose it, so it is untrusted. */
	char vm[VM_NAME_BYTES];
	const char *vmm; /* NULL if it is none that we know */
	char uuid[UUID_BYTES];
};

struct threads;

struct threads *threads_new(void);
void threads_free(struct threads *threads);

/* Live: @refresh may tell the table more of @tid, just before each answer. */
void threads_on_get(struct threads *threads, void (*refresh)(void *owner, uint32_t tid),
		    void *owner);

/* What an event tells. A @pid of 0 and an empty @name change nothing. */
void threads_note(struct threads *threads, uint32_t tid, uint32_t pid, const char *name);

/* These are of a process; a thread of no known process stands for its own. */
void threads_note_process(struct threads *threads, uint32_t pid, const char *name);
void threads_note_cgroup(struct threads *threads, uint32_t pid, const char *cgroup);
void threads_note_vm(struct threads *threads, uint32_t pid, const char *vm, const char *vmm);
void threads_note_uuid(struct threads *threads, uint32_t pid, const char *uuid);

/* Drops what is known of a thread and, if it was the first, of its process: the id is free. */
void threads_forget(struct threads *threads, uint32_t tid);

/* Grows whenever a name changes, for those who keep a copy. */
uint64_t threads_generation(const struct threads *threads);

/* Never NULL. Borrowed until the next call of the table. */
const struct thread *threads_get(struct threads *threads, uint32_t tid);

/* The same, but it asks /proc nothing. */
const struct thread *threads_peek(struct threads *threads, uint32_t tid);

/* What users call its process: the VM, or else the process, or else the thread. */
static inline const char *thread_owner(const struct thread *thread)
{
	return thread->vm[0] ? thread->vm : thread->process[0] ? thread->process : thread->name;
}
