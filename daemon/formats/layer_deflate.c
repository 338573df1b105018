/*
 * gzip, and the zlib stream of `atrace -z`. libarchive has no filter for the second. Its
 * filter for the first checks no CRC, and drops the last 64 KiB before a cut.
 */
#include <string.h>

#include <zlib.h>

#include "core/memory.h"
#include "formats/layer.h"

#define INPUT_BYTES 65536
/* For inflateInit2(): the largest window, in either wrapper. */
#define ANY_WRAPPER (32 + MAX_WBITS)
/* atrace and adb may say something first. */
#define ATRACE_BANNER_LIMIT 1024

struct deflated {
	struct layer layer;
	z_stream stream;
	bool between_members;
	bool done;
	unsigned char input[INPUT_BYTES];
};

static bool is_gzip(const void *data, size_t length)
{
	return length >= 2 && memcmp(data, "\x1f\x8b", 2) == 0;
}

/* Where the stream begins, or 0. A zlib header is a multiple of 31. */
static size_t find_atrace_stream(const char *head, size_t length)
{
	const char *banner = memmem(head, MIN(length, ATRACE_BANNER_LIMIT), "TRACE:", 6);
	size_t at = banner ? (size_t)(banner - head) + 6 : length;

	while (at < length && (head[at] == '\r' || head[at] == '\n'))
		at++;
	return at + 2 <= length && head[at] == 'x' && head[at - 1] == '\n' &&
			       ('x' << 8 | (unsigned char)head[at + 1]) % 31 == 0 ?
		       at :
		       0;
}

/* Has a member's magic ready, unless the input ends first. */
static ssize_t refill(struct deflated *self)
{
	z_stream *stream = &self->stream;
	ssize_t count;

	if (stream->avail_in >= 2)
		return 0;
	memmove(self->input, stream->next_in, stream->avail_in);
	stream->next_in = self->input;
	count = layer_read(self->layer.below, self->input + stream->avail_in,
			   INPUT_BYTES - stream->avail_in);
	stream->avail_in += MAX(count, 0);
	return count;
}

/* As gzip does, it passes over what follows the last member. */
static void inflate_some(struct deflated *self)
{
	int result;

	if (self->between_members && !is_gzip(self->stream.next_in, self->stream.avail_in)) {
		self->done = true;
		return;
	}
	result = inflate(&self->stream, Z_NO_FLUSH);
	self->between_members = result == Z_STREAM_END;
	if (self->between_members)
		inflateReset(&self->stream);
	else if (result != Z_OK)
		self->done = self->layer.cut = true;
}

static ssize_t read_deflated(struct layer *layer, void *data, size_t size)
{
	struct deflated *self = (struct deflated *)layer;

	self->stream.next_out = data;
	self->stream.avail_out = MIN(size, 1U << 30);
	while (self->stream.avail_out && !self->done) {
		ssize_t result = refill(self);

		if (result < 0)
			return result;
		inflate_some(self);
	}
	return self->stream.next_out - (Bytef *)data;
}

static void release(struct layer *layer)
{
	inflateEnd(&((struct deflated *)layer)->stream);
}

struct layer *layer_open_deflate(struct layer *below)
{
	static const struct layer_ops ops = { .read = read_deflated, .release = release };
	struct deflated *self;

	if (!is_gzip(below->head, below->head_length)) {
		below->head_used = find_atrace_stream(below->head, below->head_length);
		if (!below->head_used)
			return NULL;
	}
	self = memory_new(1, sizeof(*self));
	self->layer.ops = &ops;
	self->layer.below = below;
	self->stream.next_in = self->input;
	self->done = self->layer.cut = inflateInit2(&self->stream, ANY_WRAPPER) != Z_OK;
	return &self->layer;
}
