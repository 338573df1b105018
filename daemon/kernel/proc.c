#include "kernel/proc.h"

#include <string.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"
#include "core/memory.h"
#include "core/table.h"
#include "core/worker.h"
#include "kernel/vm_name.h"

/* A thread may rename itself, and its number may go to another. */
#define TRUSTED_NS NS_PER_S
#define CGROUP_TRUSTED_NS (60 * NS_PER_S)
/* VMs start together, and one that waits its turn behind the loop may be gone by then. */
#define BATCH 16
/* The kernel's PROC_PID_INIT_INO. */
#define INITIAL_PID_NAMESPACE 0xeffffffc

struct reading {
	uint32_t tid;
	uint32_t pid;
	uint64_t read_ns;
	/* When it was first read with this name. */
	uint64_t named_ns;
	uint64_t cgroup_ns;
	char name[THREAD_NAME_BYTES];
};

struct question {
	uint32_t pid;
	bool is_vm;
	char process[THREAD_NAME_BYTES];
	char thread[THREAD_NAME_BYTES];
};

struct proc {
	const struct environment *environment;
	bool usable;
	struct table *readings;
	struct table *questions;
	struct work work;
	size_t asked_count;
	struct question asked[BATCH];
	struct vm_name answers[BATCH];
};

/* status writes a newline and a backslash as C does. */
static void copy_name(char out[THREAD_NAME_BYTES], const char *name, size_t length)
{
	size_t used = 0;

	for (const char *end = name + length; name < end && used < THREAD_NAME_BYTES - 1; name++) {
		bool escaped = *name == '\\' && name + 1 < end;

		name += escaped;
		out[used++] = (char)(escaped && *name == 'n' ? '\n' : *name);
	}
	out[used] = '\0';
}

static bool read_status(struct reading *reading)
{
	char status[320] = "";
	const char *name = status + strlen("Name:\t");
	const char *pid;

	file_read(status, sizeof(status), "/proc/%u/status", reading->tid);
	pid = strstr(status, "\nTgid:\t");
	if (!pid)
		return false;
	/* /proc adds a worker's present job to its name; ftrace does not. */
	copy_name(reading->name, name, strcspn(name, strncmp(name, "kworker/", 8) ? "\n" : "-+\n"));
	reading->pid = strtoul(pid + strlen("\nTgid:\t"), NULL, 10);
	return true;
}

/*
 * A name is trusted for as long again as it has lasted, since a new process soon
 * calls exec. An event that has told another may be from before or after that.
 */
static bool is_trusted(const struct reading *reading, const char *known, uint64_t now_ns)
{
	return now_ns <= reading->read_ns + MIN(reading->read_ns - reading->named_ns, TRUSTED_NS) &&
	       strcmp(known, reading->name) == 0;
}

/* Returns its process, or 0 if that is not known. */
static uint32_t read_thread(struct proc *proc, uint32_t tid, uint64_t now_ns)
{
	struct threads *threads = proc->environment->threads;
	const char *known = threads_peek(threads, tid)->name;
	bool added;
	struct reading *reading = table_get(proc->readings, &tid, &added);
	struct reading before = *reading;

	if (!added && is_trusted(reading, known, now_ns))
		return reading->pid;
	reading->read_ns = now_ns;
	if (!read_status(reading)) {
		TEXT_SET(reading->name, known);
		return reading->pid;
	}
	if (strcmp(before.name, reading->name) != 0)
		reading->named_ns = now_ns;
	if (before.pid && before.pid != reading->pid)
		threads_forget(threads, tid);
	threads_note(threads, tid, reading->pid, reading->name);
	return reading->pid;
}

static void refresh(void *self, uint32_t tid)
{
	uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC_COARSE);
	uint32_t pid = read_thread(self, tid, now_ns);

	if (pid && pid != tid)
		read_thread(self, pid, now_ns);
}

static void read_processes(void *self)
{
	struct proc *proc = self;

	for (size_t i = 0; i < proc->asked_count; i++) {
		const struct question *asked = &proc->asked[i];

		proc->answers[i] =
			vm_name_read(asked->pid, asked->process, asked->thread, asked->is_vm);
	}
}

static void ask_next(struct proc *proc)
{
	struct question *next;

	if (!table_count(proc->questions) || proc->work.pending)
		return;
	proc->asked_count = 0;
	while (proc->asked_count < BATCH && (next = table_oldest(proc->questions))) {
		proc->asked[proc->asked_count++] = *next;
		table_remove(proc->questions, next);
	}
	worker_give(proc->environment->worker, &proc->work);
}

static void take_answer(struct threads *threads, const struct question *asked,
			const struct vm_name *answer)
{
	threads_note_cgroup(threads, asked->pid, answer->cgroup);
	threads_note_uuid(threads, asked->pid, answer->uuid);
	/* Without a cgroup the process has ended, and its first name is the better one. */
	if (asked->is_vm && answer->cgroup[0])
		threads_note_vm(threads, asked->pid, answer->name, answer->vmm);
}

static void take_answers(void *self)
{
	struct proc *proc = self;

	for (size_t i = 0; i < proc->asked_count; i++)
		take_answer(proc->environment->threads, &proc->asked[i], &proc->answers[i]);
	ask_next(proc);
}

static void ask(struct proc *proc, const struct thread *thread, bool is_vm)
{
	struct question *question;

	if (!proc || !proc->usable || !thread->pid)
		return;
	question = table_get(proc->questions, &thread->pid, NULL);
	question->is_vm |= is_vm;
	TEXT_SET(question->process, thread->process);
	TEXT_SET(question->thread, thread->name);
	ask_next(proc);
}

static struct reading *reading_of(const struct proc *proc, uint32_t tid)
{
	return proc ? table_find(proc->readings, &tid) : NULL;
}

void proc_forget(const struct environment *environment, uint32_t tid)
{
	struct reading *reading = reading_of(environment->proc, tid);

	if (reading)
		table_remove(environment->proc->readings, reading);
	threads_forget(environment->threads, tid);
}

void proc_find_cgroup(const struct environment *environment, uint32_t tid)
{
	const struct thread *thread = threads_get(environment->threads, tid);
	struct reading *reading = reading_of(environment->proc, tid);

	if (!reading || reading->read_ns < reading->cgroup_ns)
		return;
	reading->cgroup_ns = reading->read_ns + CGROUP_TRUSTED_NS;
	ask(environment->proc, thread, false);
}

void proc_name_vm(const struct environment *environment, uint32_t tid)
{
	const struct thread thread = *threads_get(environment->threads, tid);
	const struct vm_clues clues = { "", 0, "", thread.process, thread.name, thread.pid ?: tid };
	const struct vm_name first = vm_name_from(&clues);

	if (!thread.vm[0] && (thread.pid || thread.name[0]))
		threads_note_vm(environment->threads, clues.pid, first.name, first.vmm);
	ask(environment->proc, &thread, true);
}

struct proc *proc_new(const struct environment *environment)
{
	struct proc *proc = memory_new(1, sizeof(*proc));
	struct stat namespace;

	proc->environment = environment;
	proc->usable = stat("/proc/self/ns/pid", &namespace) < 0 ||
		       namespace.st_ino == INITIAL_PID_NAMESPACE;
	proc->readings = table_new(THREAD_TABLE_LIMIT, sizeof(uint32_t), sizeof(struct reading));
	proc->questions =
		table_new(THREAD_TABLE_LIMIT / 2, sizeof(uint32_t), sizeof(struct question));
	proc->work = (struct work){ read_processes, take_answers, proc };
	if (proc->usable)
		threads_on_get(environment->threads, refresh, proc);
	return proc;
}

void proc_free(struct proc *proc)
{
	if (!proc)
		return;
	while (table_count(proc->questions))
		table_remove(proc->questions, table_oldest(proc->questions));
	worker_finish(proc->environment->worker, &proc->work);
	threads_on_get(proc->environment->threads, NULL, NULL);
	table_free(proc->readings);
	table_free(proc->questions);
	free(proc);
}

bool proc_is_usable(const struct proc *proc)
{
	return !proc || proc->usable;
}
