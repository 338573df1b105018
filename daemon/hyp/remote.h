/*
 * remote.h: the hypervisor's folder in tracefs, as the opener hands it over. The
 * opener is waited for on the worker.
 */
#pragma once

#include "core/collector.h"
#include "kernel/opener_tracefs.h"

struct hyp_remote;

/* Borrowed for the callback. Keep a pipe with TAKE_FD(). */
struct hyp_remote_reply {
	/* If not 0, a negative errno, and the rest is empty but for the message. */
	int error;
	const char *message;
	/* The opener could not be reached. */
	bool unanswered;
	const struct remote_answer *answer;
	const int *formats;
	int *pipes;
};

struct hyp_remote *
hyp_remote_new(const struct environment *environment,
	       void (*replied)(void *owner, const struct hyp_remote_reply *reply), void *owner);

/* Close the pipes first. The folder is put back as it was; replied() is not called again. */
void hyp_remote_free(struct hyp_remote *remote);

/* The first call sets the folder up; later ones get more pipes. One at a time. */
void hyp_remote_ask(struct hyp_remote *remote, const struct remote_request *request);
bool hyp_remote_is_asking(const struct hyp_remote *remote);

/* REMOTE_TRACING_ON or REMOTE_INOTIFY, borrowed. */
int hyp_remote_fd(const struct hyp_remote *remote, size_t which);

/* Switches our events on again where another program changed them; true if it had. */
bool hyp_remote_mend_events(const struct hyp_remote *remote);
