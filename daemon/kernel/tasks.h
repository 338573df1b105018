/* tasks.h: the name and process of a live thread, which raw records do not hold. */
#pragma once

#include "kernel/event.h"

struct tasks;

/* Remembers the 1024 threads seen last, each for a second. */
struct tasks *tasks_new(void);
void tasks_free(struct tasks *tasks);

/* Sets event->comm, which is borrowed until the next call, and event->tgid. */
void tasks_describe(struct tasks *tasks, int saved_cmdlines, struct trace_event *event);
