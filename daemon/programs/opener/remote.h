/* remote.h: the hypervisor's folder in tracefs, between the two files that serve it. */
#pragma once

#include "kernel/opener_tracefs.h"
#include "programs/opener/ops.h"

struct remote {
	const char *dir;
	char events_dir[300];
	/* The events that we switch on, with a space before and after each. */
	char events[REMOTE_EVENT_LIST_BYTES + 2];
};

/* Both fill op->answer, which already names the folder. */
int remote_give_files(struct op_request *op, const struct remote *remote);
int remote_give_pipes(struct op_request *op, const uint8_t *open_cpus, int inotify);
