#include "kernel/tasks.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"
#include "core/memory.h"
#include "core/table.h"
#include "kernel/held.h"
#include "kernel/pattern.h"

#define TASK_LIMIT 1024
/* A thread may rename itself, and its number may go to another. */
#define TRUSTED_NS NS_PER_S
#define SAVED_BYTES 32768

struct task {
	uint32_t pid;
	uint32_t tgid;
	uint64_t read_ns;
	char comm[16];
};

struct tasks {
	struct table *table;
	/* The kernel's saved_cmdlines, after a newline. */
	char *saved;
	uint64_t saved_ns;
};

struct tasks *tasks_new(void)
{
	struct tasks *tasks = memory_new(1, sizeof(*tasks));

	tasks->table = table_new(TASK_LIMIT, sizeof(uint32_t), sizeof(struct task));
	tasks->saved = memory_reserve(SAVED_BYTES);
	return tasks;
}

void tasks_free(struct tasks *tasks)
{
	if (!tasks)
		return;
	table_free(tasks->table);
	memory_release(tasks->saved, SAVED_BYTES);
	free(tasks);
}

static bool read_status(struct task *task)
{
	char status[320];
	const char *at = status;
	uint64_t tgid = 0;

	if (file_read(status, sizeof(status), "/proc/%u/status", task->pid) <= 0 ||
	    !scan_word(&at, "Name:\t"))
		return false;
	/* /proc adds a worker's present job to its name; ftrace does not. */
	text_copy(task->comm, sizeof(task->comm), at,
		  strcspn(at, strncmp(at, "kworker/", 8) ? "\n" : "-+\n"));
	at = strstr(at, "\nTgid:\t");
	if (at && scan_word(&at, "\nTgid:\t"))
		scan_decimal(&at, &tgid);
	task->tgid = tgid;
	return true;
}

/* For a thread that has already gone. */
static void read_saved(struct tasks *tasks, int fd, struct task *task, uint64_t time_ns)
{
	const char *at;
	char key[16];

	if (time_ns >= tasks->saved_ns) {
		tasks->saved_ns = clock_now_ns();
		tasks->saved[0] = '\n';
		held_read(fd, tasks->saved + 1, SAVED_BYTES - 1);
	}
	snprintf(key, sizeof(key), "\n%u ", task->pid);
	at = strstr(tasks->saved, key);
	if (at && scan_word(&at, key) && strncmp(at, "<...>", 5) != 0)
		text_copy(task->comm, sizeof(task->comm), at, strcspn(at, "\n"));
}

void tasks_describe(struct tasks *tasks, int saved_cmdlines, struct trace_event *event)
{
	struct task *task;
	bool added;

	if (!event->pid) {
		event->comm = "<idle>";
		event->tgid = 0;
		return;
	}
	task = table_get(tasks->table, &event->pid, &added);
	if (added || event->time_ns > task->read_ns + TRUSTED_NS) {
		task->read_ns = event->time_ns;
		if (!read_status(task))
			read_saved(tasks, saved_cmdlines, task, event->time_ns);
	}
	event->comm = task->comm;
	event->tgid = task->tgid;
}
