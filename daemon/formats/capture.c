#include "formats/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/file.h"
#include "core/memory.h"
#include "formats/layer.h"
#include "formats/unpack.h"

struct capture {
	/* The lowest layer. */
	struct layer file;
	struct layer *top;
	int fd;
	int spool;
	/* 0 for a pipe, or a file that we were handed part of the way through. */
	off_t size;
	/* Of an archive's files that were passed over. */
	uint64_t skipped_bytes;
	unsigned int skipped_members;
};

static ssize_t read_fully(struct layer *layer, char *data, size_t size)
{
	size_t done = 0;

	while (done < size && !layer->ended) {
		ssize_t count = layer->ops->read(layer, data + done, size - done);

		if (count < 0 && count != -EINTR)
			return count;
		layer->ended = !count;
		done += MAX(count, 0);
	}
	layer->given_bytes += done;
	return (ssize_t)done;
}

ssize_t layer_read(struct layer *layer, void *data, size_t size)
{
	size_t held = MIN(size, layer->head_length - layer->head_used);
	ssize_t count;

	memcpy(data, layer->head + layer->head_used, held);
	layer->head_used += held;
	count = read_fully(layer, (char *)data + held, size - held);
	return count < 0 ? count : count + (ssize_t)held;
}

static ssize_t read_file(struct layer *layer, void *data, size_t size)
{
	ssize_t count = read(((struct capture *)layer)->fd, data, size);

	return count < 0 ? -errno : count;
}

static size_t depth_of(const struct layer *layer)
{
	size_t depth = 0;

	for (; layer->below; layer = layer->below)
		depth++;
	return depth;
}

/* NULL if @below is not packed. */
static struct layer *open_layer(struct layer *below)
{
	struct layer *layer = layer_open_archive(below);

	if (!layer)
		layer = layer_open_deflate(below);
	return layer ?: layer_open_utf16(below);
}

/* Reads the top layer's head, and adds layers for as long as that is packed. */
static int unwrap(struct capture *capture)
{
	for (struct layer *layer = capture->top; layer;) {
		ssize_t length = read_fully(layer, layer->head, sizeof(layer->head));

		capture->top = layer;
		layer->head_length = MAX(length, 0);
		layer->head_used = 0;
		if (length < 0 || capture_is_too_deep(capture))
			return (int)MIN(length, 0);
		layer = open_layer(layer);
	}
	return 0;
}

static void drop_layer(struct capture *capture)
{
	struct layer *layer = capture->top;

	capture->top = layer->below;
	layer->ops->release(layer);
	free(layer);
}

int capture_open(const char *path, struct capture **result)
{
	static const struct layer_ops ops = { .read = read_file };
	int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) :
					  open(path, O_RDONLY | O_CLOEXEC);
	struct capture *capture;
	struct stat status;
	int error;

	if (fd < 0)
		return -errno;
	capture = memory_new(1, sizeof(*capture));
	capture->file.ops = &ops;
	capture->top = &capture->file;
	capture->fd = fd;
	capture->spool = -1;
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) == 0)
		capture->size = status.st_size;

	error = unwrap(capture);
	if (error < 0) {
		capture_free(capture);
		return error;
	}
	*result = capture;
	return 0;
}

void capture_free(struct capture *capture)
{
	if (!capture)
		return;
	while (capture->top != &capture->file)
		drop_layer(capture);
	close(capture->fd);
	cleanup_close(&capture->spool);
	free(capture);
}

const char *capture_head(const struct capture *capture, size_t *length)
{
	*length = capture->top->head_length;
	return capture->top->head;
}

ssize_t capture_read(struct capture *capture, void *data, size_t size)
{
	return layer_read(capture->top, data, size);
}

/* Reads @layer to its end, into @fd unless that is -1. */
static int drain(struct capture *capture, struct layer *layer, int fd, uint64_t *total)
{
	char block[CAPTURE_HEAD_BYTES];
	ssize_t count;

	while ((count = layer_read(layer, block, sizeof(block))) > 0) {
		int result;

		*total += count;
		if (*total > CAPTURE_SPOOL_LIMIT_BYTES ||
		    unpack_is_bomb(capture->file.given_bytes, *total))
			return -EFBIG;
		result = fd < 0 ? 0 : file_write_all(fd, block, count);
		if (result < 0)
			return result;
	}
	return (int)count;
}

const char *capture_member(const struct capture *capture)
{
	const struct layer *layer = capture->top;

	while (layer && !layer->member)
		layer = layer->below;
	return layer ? layer->member : NULL;
}

int capture_next_member(struct capture *capture)
{
	cleanup_close(&capture->spool);
	capture->spool = -1;
	while (capture_member(capture)) {
		struct layer *layer;
		int result;

		while (!capture->top->member)
			drop_layer(capture);
		layer = capture->top;
		result = drain(capture, layer, -1, &capture->skipped_bytes);
		if (result < 0 || ++capture->skipped_members > CAPTURE_MEMBER_LIMIT)
			return result < 0 ? result : -E2BIG;
		if (layer->ops->next(layer)) {
			layer->ended = false;
			return unwrap(capture) ?: 1;
		}
	}
	return 0;
}

/* On disk where there is room for files, so that a large capture costs no memory. */
static int open_spool(void)
{
	int fd = open(getenv("TMPDIR") ?: "/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	return fd >= 0 ? fd : memfd_create("capture", MFD_CLOEXEC);
}

int capture_seekable(struct capture *capture)
{
	int fd = capture->fd;

	if (capture->spool < 0 && (!capture->size || capture->top != &capture->file)) {
		uint64_t total = 0;
		int result;

		capture->spool = open_spool();
		result = capture->spool < 0 ? -errno :
					      drain(capture, capture->top, capture->spool, &total);
		if (result < 0)
			return result;
	}
	if (capture->spool >= 0)
		fd = capture->spool;
	return lseek(fd, 0, SEEK_SET) < 0 ? -errno : fd;
}

bool capture_is_too_deep(const struct capture *capture)
{
	return depth_of(capture->top) > CAPTURE_DEPTH_LIMIT;
}

bool capture_is_cut(const struct capture *capture)
{
	const struct layer *layer = capture->top;

	while (layer && !layer->cut)
		layer = layer->below;
	return layer;
}

double capture_progress(const struct capture *capture)
{
	return ratio(capture->file.given_bytes, capture->size);
}
