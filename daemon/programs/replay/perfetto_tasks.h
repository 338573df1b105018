/* perfetto_tasks.h: what a Perfetto trace says of threads and processes, into the one table. */
#pragma once

#include "core/protobuf.h"
#include "core/threads.h"

/* @tree is a ProcessTree. A VMM's command line names its VM. */
void perfetto_note_processes(struct threads *threads, struct bytes tree);

/* Does nothing unless an FtraceEvent's @payload names a thread. */
void perfetto_note_task(struct threads *threads, const struct wire_field *payload);
