#include "kernel/tasks.h"

#include "common/clock.h"
#include "common/text.h"
#include "core/memory.h"
#include "core/threads.h"
#include "kernel/held.h"
#include "kernel/pattern.h"

/* A thread's events come in runs, so the table need not be asked for each. */
#define RECENT_TASKS 64
#define RECENT_NS (100 * NS_PER_MS)
#define SAVED_BYTES 32768

struct task {
	uint32_t pid;
	uint32_t tgid;
	uint64_t read_ns;
	char comm[THREAD_NAME_BYTES];
};

struct tasks {
	struct threads *threads;
	struct task recent[RECENT_TASKS];
	/* The kernel's saved_cmdlines, after a newline. */
	char *saved;
	uint64_t saved_ns;
};

struct tasks *tasks_new(struct threads *threads)
{
	struct tasks *tasks = memory_new(1, sizeof(*tasks));

	tasks->threads = threads;
	tasks->saved = memory_reserve(SAVED_BYTES);
	return tasks;
}

void tasks_free(struct tasks *tasks)
{
	if (!tasks)
		return;
	memory_release(tasks->saved, SAVED_BYTES);
	free(tasks);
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

static void look_up(struct tasks *tasks, int saved_cmdlines, struct task *task)
{
	const struct thread *thread = threads_get(tasks->threads, task->pid);

	task->tgid = thread->pid;
	TEXT_SET(task->comm, thread->name);
	if (task->comm[0])
		return;
	read_saved(tasks, saved_cmdlines, task, task->read_ns);
	threads_note(tasks->threads, task->pid, 0, task->comm);
}

void tasks_describe(struct tasks *tasks, int saved_cmdlines, struct trace_event *event)
{
	struct task *task = &tasks->recent[event->pid % RECENT_TASKS];

	if (!event->pid) {
		event->comm = "<idle>";
		event->tgid = 0;
		return;
	}
	if (task->pid != event->pid || event->time_ns > task->read_ns + RECENT_NS) {
		*task = (struct task){ event->pid, .read_ns = event->time_ns };
		look_up(tasks, saved_cmdlines, task);
	}
	event->comm = task->comm;
	event->tgid = task->tgid;
}
