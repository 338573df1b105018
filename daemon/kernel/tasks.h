/* tasks.h: gives raw records their thread's name and process, from the table of threads. */
#pragma once

#include "kernel/event.h"

struct tasks;

struct tasks *tasks_new(struct threads *threads);
void tasks_free(struct tasks *tasks);

/* Sets event->comm, which is borrowed until the next call, and event->tgid. */
void tasks_describe(struct tasks *tasks, int saved_cmdlines, struct trace_event *event);
