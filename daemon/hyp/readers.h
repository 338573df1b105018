/*
 * readers.h: the threads that wait on the hypervisor's files so that the loop need not.
 * Its pipes cannot be polled, and switching tracing on sleeps for 100 ms. The
 * threads parse nothing; all functions here are for the loop's thread.
 */
#pragma once

#include "core/window.h"

enum hyp_message_type {
	HYP_MESSAGE_DATA,
	HYP_MESSAGE_FAILED, /* the CPU's pipe gave .error, and its thread has ended */
	HYP_MESSAGE_ON, /* tracing was switched, or that gave .error */
	HYP_MESSAGE_OFF,
};

/* Its data follows it. */
struct hyp_message {
	/* Tracing was switched at some time in this: the readers that it wakes may hold us up. */
	struct interval time;
	uint32_t cpu;
	uint32_t length;
	int32_t error;
	enum hyp_message_type type;
	/* The read filled its buffer, so the pipe probably holds more. */
	bool full;
};

struct hyp_readers;

/* Borrows @tracing_on. Each read asks for exactly @read_bytes. NULL, with errno, on failure. */
struct hyp_readers *hyp_readers_new(int tracing_on, size_t read_bytes);

/* Ends the threads and closes the pipes. What they had read can still be drained. */
void hyp_readers_stop(struct hyp_readers *readers);
void hyp_readers_free(struct hyp_readers *readers);

/* Readable when messages begin to wait, and again when there are many. */
int hyp_readers_fd(const struct hyp_readers *readers);

/* Clears that. True if there are so many that they should be drained at once. */
bool hyp_readers_acknowledge(struct hyp_readers *readers);

/* Takes over @fd, which is @cpu's pipe. On a @raw one, a read may give nothing. */
int hyp_readers_add(struct hyp_readers *readers, uint32_t cpu, int fd, bool raw);

/* Asks for tracing to be switched; a message says when it was. */
void hyp_readers_switch(struct hyp_readers *readers, bool on);

/* True from hyp_readers_switch() until its message has been drained. */
bool hyp_readers_is_switching(const struct hyp_readers *readers);

/* Hands over all that waits: 128 KiB at most. */
void hyp_readers_drain(struct hyp_readers *readers,
		       void (*take)(void *owner, const struct hyp_message *message,
				    const char *data),
		       void *owner);
