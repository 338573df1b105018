#include "formats/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <zlib.h>

#include "common/file.h"
#include "core/memory.h"
#include "formats/unpack.h"

#define INPUT_BYTES 65536
/* For inflateInit2(): the largest window, in a gzip wrapper. */
#define GZIP_WINDOW (16 + MAX_WBITS)

/* gzread() cannot tell how much it has taken from a pipe, which is what shows a bomb. */
struct capture {
	int fd;
	int spool;
	/* 0 for a pipe, or a file that we were handed part of the way through. */
	off_t size;
	uint64_t read_bytes;
	/* Its next_in and avail_in serve a plain capture too. */
	z_stream stream;
	bool gzipped;
	bool between_members;
	bool ended;
	bool cut;
	size_t head_length;
	size_t head_used;
	char head[CAPTURE_HEAD_BYTES];
	unsigned char input[INPUT_BYTES];
};

/* Gives less than @size only at the end. */
static ssize_t read_fully(struct capture *capture, void *data, size_t size)
{
	size_t done = 0;

	while (done < size) {
		ssize_t count = read(capture->fd, (char *)data + done, size - done);

		if (count < 0 && errno != EINTR)
			return -errno;
		if (!count)
			break;
		done += MAX(count, 0);
	}
	capture->read_bytes += done;
	return (ssize_t)done;
}

/* Has @least bytes of input ready, unless it ends first. */
static int refill(struct capture *capture, size_t least)
{
	z_stream *stream = &capture->stream;
	ssize_t count;

	if (stream->avail_in >= least)
		return 0;
	memmove(capture->input, stream->next_in, stream->avail_in);
	stream->next_in = capture->input;
	count = read_fully(capture, capture->input + stream->avail_in,
			   INPUT_BYTES - stream->avail_in);
	stream->avail_in += MAX(count, 0);
	return (int)MIN(count, 0);
}

static bool at_gzip_member(const z_stream *stream)
{
	return stream->avail_in >= 2 && memcmp(stream->next_in, "\x1f\x8b", 2) == 0;
}

/* As gzip does, it passes over what follows the last member. */
static void inflate_some(struct capture *capture)
{
	int result;

	if (capture->between_members && !at_gzip_member(&capture->stream)) {
		capture->ended = true;
		return;
	}
	result = inflate(&capture->stream, Z_NO_FLUSH);
	capture->between_members = result == Z_STREAM_END;
	if (capture->between_members)
		inflateReset(&capture->stream);
	else if (result != Z_OK)
		capture->ended = capture->cut = true;
}

static ssize_t read_gzipped(struct capture *capture, void *data, size_t size)
{
	z_stream *stream = &capture->stream;

	stream->next_out = data;
	stream->avail_out = MIN(size, 1U << 30);
	while (stream->avail_out && !capture->ended) {
		int result = refill(capture, 2);

		if (result < 0)
			return result;
		inflate_some(capture);
	}
	return stream->next_out - (Bytef *)data;
}

static ssize_t read_plain(struct capture *capture, void *data, size_t size)
{
	z_stream *stream = &capture->stream;
	size_t held = MIN(size, stream->avail_in);
	ssize_t count;

	memcpy(data, stream->next_in, held);
	stream->next_in += held;
	stream->avail_in -= held;
	count = read_fully(capture, (char *)data + held, size - held);
	return count < 0 ? count : count + (ssize_t)held;
}

static ssize_t read_content(struct capture *capture, void *data, size_t size)
{
	return (capture->gzipped ? read_gzipped : read_plain)(capture, data, size);
}

static ssize_t read_head(struct capture *capture)
{
	int result;

	capture->stream.next_in = capture->input;
	result = refill(capture, 2);
	if (result < 0)
		return result;
	capture->gzipped = at_gzip_member(&capture->stream);
	if (capture->gzipped && inflateInit2(&capture->stream, GZIP_WINDOW) != Z_OK)
		return -ENOMEM;
	return read_content(capture, capture->head, sizeof(capture->head));
}

int capture_open(const char *path, struct capture **result)
{
	int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) :
					  open(path, O_RDONLY | O_CLOEXEC);
	struct capture *capture;
	struct stat status;
	ssize_t length;

	if (fd < 0)
		return -errno;
	capture = memory_new(1, sizeof(*capture));
	capture->fd = fd;
	capture->spool = -1;
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) == 0)
		capture->size = status.st_size;

	length = read_head(capture);
	if (length < 0) {
		capture_free(capture);
		return (int)length;
	}
	capture->head_length = length;
	*result = capture;
	return 0;
}

void capture_free(struct capture *capture)
{
	if (!capture)
		return;
	inflateEnd(&capture->stream);
	close(capture->fd);
	cleanup_close(&capture->spool);
	free(capture);
}

const char *capture_head(const struct capture *capture, size_t *length)
{
	*length = capture->head_length;
	return capture->head;
}

ssize_t capture_read(struct capture *capture, void *data, size_t size)
{
	size_t count = MIN(size, capture->head_length - capture->head_used);

	if (!count)
		return read_content(capture, data, size);
	memcpy(data, capture->head + capture->head_used, count);
	capture->head_used += count;
	return (ssize_t)count;
}

/* On disk where there is room for files, so that a large capture costs no memory. */
static int open_spool(void)
{
	int fd = open(getenv("TMPDIR") ?: "/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	return fd >= 0 ? fd : memfd_create("capture", MFD_CLOEXEC);
}

static int fill_spool(struct capture *capture)
{
	char block[CAPTURE_HEAD_BYTES];
	uint64_t total = 0;
	ssize_t count;

	while ((count = capture_read(capture, block, sizeof(block))) > 0) {
		int result;

		total += count;
		if (total > CAPTURE_SPOOL_LIMIT_BYTES ||
		    unpack_is_bomb(capture->read_bytes - capture->stream.avail_in, total))
			return -EFBIG;
		result = file_write_all(capture->spool, block, count);
		if (result < 0)
			return result;
	}
	return (int)count;
}

int capture_seekable(struct capture *capture)
{
	int fd = capture->fd;

	if (capture->spool < 0 && (!capture->size || capture->gzipped)) {
		int result;

		capture->spool = open_spool();
		result = capture->spool < 0 ? -errno : fill_spool(capture);
		if (result < 0)
			return result;
	}
	if (capture->spool >= 0)
		fd = capture->spool;
	return lseek(fd, 0, SEEK_SET) < 0 ? -errno : fd;
}

bool capture_is_cut(const struct capture *capture)
{
	return capture->cut;
}

double capture_progress(const struct capture *capture)
{
	return ratio(capture->read_bytes, capture->size);
}
