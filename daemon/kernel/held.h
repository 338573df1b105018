/*
 * held.h: files that the opener handed over. We cannot open them again, so each
 * is read and written from its start, through the one descriptor.
 */
#pragma once

#include "kernel/opener.h"

/* One answer, kept. It starts zeroed. */
struct held {
	int error;
	bool unanswered;
	char message[256];
	void *body;
	int *fds;
	size_t fd_count;
};

/* As opener_ask_and_wait(), in place of what was held. The body must have @size bytes. */
int held_ask(struct held *held, struct opener_call **call, const struct opener_question *question,
	     size_t size);

/* The error and its message stay. */
void held_close(struct held *held);

/* At most @size - 1 bytes, and a NUL. Returns their number or -errno. */
ssize_t held_read(int fd, char *out, size_t size);

/* 1, 0 or -errno, for a file such as tracing_on. */
int held_is_on(int fd);
int held_switch(int fd, bool on);
