#include "core/threads.h"

#include <string.h>

#include "common/text.h"
#include "core/memory.h"
#include "core/table.h"

struct thread_row {
	uint32_t tid;
	uint32_t pid;
	char name[THREAD_NAME_BYTES];
};

struct process_row {
	uint32_t pid;
	char name[THREAD_NAME_BYTES];
	char cgroup[CGROUP_BYTES];
	char vm[VM_NAME_BYTES];
	const char *vmm;
	char uuid[UUID_BYTES];
};

struct threads {
	struct table *by_tid;
	struct table *by_pid;
	void (*refresh)(void *owner, uint32_t tid);
	void *owner;
	uint64_t generation;
	struct thread answer;
};

struct threads *threads_new(void)
{
	struct threads *threads = memory_new(1, sizeof(*threads));

	threads->by_tid =
		table_new(THREAD_TABLE_LIMIT, sizeof(uint32_t), sizeof(struct thread_row));
	threads->by_pid =
		table_new(THREAD_TABLE_LIMIT / 2, sizeof(uint32_t), sizeof(struct process_row));
	return threads;
}

void threads_free(struct threads *threads)
{
	if (!threads)
		return;
	table_free(threads->by_tid);
	table_free(threads->by_pid);
	free(threads);
}

void threads_on_get(struct threads *threads, void (*refresh)(void *owner, uint32_t tid),
		    void *owner)
{
	threads->refresh = refresh;
	threads->owner = owner;
}

static void set_text(struct threads *threads, char *out, size_t size, const char *text)
{
	if (!text[0] || strncmp(out, text, size - 1) == 0)
		return;
	text_set(out, size, text);
	threads->generation++;
}

static struct process_row *get_process(struct threads *threads, uint32_t pid)
{
	return table_get(threads->by_pid, &pid, &(bool){ false });
}

void threads_note(struct threads *threads, uint32_t tid, uint32_t pid, const char *name)
{
	struct thread_row *row = table_get(threads->by_tid, &tid, &(bool){ false });

	threads->generation += pid && pid != row->pid;
	row->pid = pid ?: row->pid;
	/* ftrace's word for a name that it has not kept. */
	if (strcmp(name, "<...>") == 0)
		return;
	set_text(threads, row->name, sizeof(row->name), name);
	if (row->pid == tid)
		threads_note_process(threads, tid, name);
}

void threads_note_process(struct threads *threads, uint32_t pid, const char *name)
{
	set_text(threads, get_process(threads, pid)->name, THREAD_NAME_BYTES, name);
}

void threads_note_cgroup(struct threads *threads, uint32_t pid, const char *cgroup)
{
	set_text(threads, get_process(threads, pid)->cgroup, CGROUP_BYTES, cgroup);
}

void threads_note_vm(struct threads *threads, uint32_t pid, const char *vm, const char *vmm)
{
	struct process_row *row = get_process(threads, pid);

	set_text(threads, row->vm, sizeof(row->vm), vm);
	row->vmm = vmm;
}

void threads_note_uuid(struct threads *threads, uint32_t pid, const char *uuid)
{
	set_text(threads, get_process(threads, pid)->uuid, UUID_BYTES, uuid);
}

static void remove_row(struct table *table, uint32_t id)
{
	void *row = table_find(table, &id);

	if (row)
		table_remove(table, row);
}

void threads_forget(struct threads *threads, uint32_t tid)
{
	remove_row(threads->by_tid, tid);
	remove_row(threads->by_pid, tid);
}

uint64_t threads_generation(const struct threads *threads)
{
	return threads->generation;
}

static void *use_row(struct table *table, uint32_t id)
{
	void *row = table_find(table, &id);

	if (row)
		table_touch(table, row);
	return row;
}

const struct thread *threads_peek(struct threads *threads, uint32_t tid)
{
	static const struct thread_row no_thread;
	static const struct process_row no_process;
	struct thread *answer = &threads->answer;
	const struct process_row *process;
	const struct thread_row *row;

	row = use_row(threads->by_tid, tid) ?: (const void *)&no_thread;
	process = use_row(threads->by_pid, row->pid ?: tid) ?: (const void *)&no_process;
	answer->tid = tid;
	answer->pid = row->pid;
	answer->vmm = process->vmm;
	memcpy(answer->name, row->name, sizeof(answer->name));
	memcpy(answer->process, process->name, sizeof(answer->process));
	memcpy(answer->cgroup, process->cgroup, sizeof(answer->cgroup));
	memcpy(answer->vm, process->vm, sizeof(answer->vm));
	memcpy(answer->uuid, process->uuid, sizeof(answer->uuid));
	return answer;
}

const struct thread *threads_get(struct threads *threads, uint32_t tid)
{
	if (threads->refresh && tid)
		threads->refresh(threads->owner, tid);
	return threads_peek(threads, tid);
}
