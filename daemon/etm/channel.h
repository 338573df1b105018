/* channel.h: typed messages, each with at most one descriptor, on a stream socket. */
#pragma once

#include "core/buffer.h"

#define CHANNEL_MESSAGE_LIMIT_BYTES (1U << 20)

/* Every call blocks, until @deadline_ns on the boot clock or NEVER: then -ETIMEDOUT. */
struct channel {
	int socket;
	uint64_t deadline_ns;
	struct buffer out;
	struct buffer in;
	size_t in_used;
	/* The last that arrived, or -1; take it with TAKE_FD(). */
	int fd;
};

/* @body is aligned to 8 and borrowed until the next receive. */
struct message {
	uint32_t type;
	uint32_t size;
	const void *body;
};

void channel_init(struct channel *channel, int socket);
void channel_close(struct channel *channel);

void channel_queue(struct channel *channel, uint32_t type, const void *body, size_t size);

/* Sends what is queued, with @fd unless that is negative. */
int channel_flush(struct channel *channel, int fd);

/* -EPIPE once the peer has gone. */
int channel_receive(struct channel *channel, struct message *message);

/* Receives a message that must be of just this type and size. */
int channel_expect(struct channel *channel, uint32_t type, void *body, size_t size);
