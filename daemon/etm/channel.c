#include "etm/channel.h"

#include <errno.h>
#include <poll.h>

#include "common/clock.h"
#include "common/socket.h"

#define READ_BYTES 65536

struct frame {
	uint32_t type;
	uint32_t size;
};

void channel_init(struct channel *channel, int socket)
{
	*channel = (struct channel){ .socket = socket, .deadline_ns = NEVER, .fd = -1 };
}

void channel_close(struct channel *channel)
{
	cleanup_close(&channel->socket);
	cleanup_close(&channel->fd);
	buffer_free(&channel->in);
	buffer_free(&channel->out);
	channel_init(channel, -1);
}

void channel_queue(struct channel *channel, uint32_t type, const void *body, size_t size)
{
	static const char padding[8];
	struct frame frame = { type, size };

	buffer_add(&channel->out, &frame, sizeof(frame));
	if (size)
		buffer_add(&channel->out, body, size);
	buffer_add(&channel->out, padding, -size % 8);
}

static int await(const struct channel *channel, short events)
{
	struct pollfd wanted = { channel->socket, events };
	int ready;

	do {
		uint64_t left_ns = channel->deadline_ns - MIN(clock_now_ns(), channel->deadline_ns);
		struct timespec left = { left_ns / NS_PER_S, left_ns % NS_PER_S };

		if (!left_ns)
			return -ETIMEDOUT;
		ready = ppoll(&wanted, 1, channel->deadline_ns == NEVER ? NULL : &left, NULL);
	} while (!ready || (ready < 0 && errno == EINTR));
	return ready < 0 ? -errno : 0;
}

int channel_flush(struct channel *channel, int fd)
{
	struct buffer *out = &channel->out;
	int result = out->failed ? -ENOMEM : 0;

	for (size_t done = 0; !result && done < out->length;) {
		struct iovec part = { out->data + done, out->length - done };
		ssize_t sent =
			socket_send(channel->socket, part, &fd, !done && fd >= 0, MSG_DONTWAIT);

		if (sent >= 0)
			done += sent;
		else
			result = sent == -EAGAIN ? await(channel, POLLOUT) : (int)sent;
	}
	buffer_reset(out);
	return result;
}

static int read_more(struct channel *channel)
{
	struct buffer *in = &channel->in;
	struct iovec part = { in->data + in->length, in->capacity - in->length };
	size_t fd_count = 1;
	int fd = -1;
	ssize_t got = socket_receive(channel->socket, part, &fd, &fd_count, MSG_DONTWAIT);

	if (got == -EAGAIN)
		return await(channel, POLLIN);
	if (got <= 0)
		return -EPIPE;
	in->length += got;
	if (fd_count) {
		cleanup_close(&channel->fd);
		channel->fd = fd;
	}
	return 0;
}

/* Makes sure that @size unread bytes are in the buffer. */
static int fill(struct channel *channel, size_t size)
{
	struct buffer *in = &channel->in;
	int result = 0;

	if (in->length - channel->in_used >= size)
		return 0;
	if (channel->in_used) {
		in->length -= channel->in_used;
		memmove(in->data, in->data + channel->in_used, in->length);
		channel->in_used = 0;
	}
	if (in->capacity < MAX(size, READ_BYTES) && !buffer_grow(in, MAX(size, READ_BYTES)))
		return -ENOMEM;
	while (!result && in->length < size)
		result = read_more(channel);
	return result;
}

int channel_receive(struct channel *channel, struct message *message)
{
	struct frame frame;
	int result = fill(channel, sizeof(frame));
	size_t whole;

	if (result)
		return result;
	memcpy(&frame, channel->in.data + channel->in_used, sizeof(frame));
	if (frame.size > CHANNEL_MESSAGE_LIMIT_BYTES)
		return -EPROTO;
	whole = sizeof(frame) + roundup(frame.size, 8);
	result = fill(channel, whole);
	if (result)
		return result;

	*message = (struct message){ frame.type, frame.size,
				     channel->in.data + channel->in_used + sizeof(frame) };
	channel->in_used += whole;
	return 0;
}

int channel_expect(struct channel *channel, uint32_t type, void *body, size_t size)
{
	struct message message;
	int result = channel_receive(channel, &message);

	if (result)
		return result;
	if (message.type != type || message.size != size)
		return -EPROTO;
	memcpy(body, message.body, size);
	return 0;
}
