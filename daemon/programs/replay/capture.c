#include "programs/replay/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <zlib.h>

#include "base/file.h"
#include "base/memory.h"

struct capture {
	/* zlib passes through what is not gzip. It owns fd. */
	gzFile stream;
	int fd;
	int spool;
	/* 0 for a pipe, or a file that we were handed part of the way through. */
	off_t size;
	size_t head_length;
	size_t head_used;
	bool cut;
	char head[CAPTURE_HEAD_BYTES];
};

static ssize_t unpack(struct capture *capture, void *data, size_t size)
{
	int count = capture->cut ? 0 : gzread(capture->stream, data, MIN(size, 1U << 30));
	int saved_errno = errno;
	int error;

	gzerror(capture->stream, &error);
	if (error == Z_ERRNO)
		return -saved_errno;
	/* zlib says so while it still holds good bytes, so wait for the short read. */
	if (error != Z_OK && (count < 0 || (size_t)count < size))
		capture->cut = true;
	return MAX(count, 0);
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
	capture->stream = memory_must(gzdopen(fd, "r"));

	length = unpack(capture, capture->head, sizeof(capture->head));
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
	gzclose(capture->stream);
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
		return unpack(capture, data, size);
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

/* On a pipe gzoffset() fails, and the spool limit alone holds. */
static bool is_bomb(const struct capture *capture, uint64_t unpacked_bytes)
{
	z_off_t packed_bytes = unpacked_bytes > CAPTURE_BOMB_BYTES ? gzoffset(capture->stream) : -1;

	return packed_bytes > 0 && unpacked_bytes / packed_bytes >= CAPTURE_BOMB_RATIO;
}

static int fill_spool(struct capture *capture)
{
	char block[CAPTURE_HEAD_BYTES];
	uint64_t total = 0;
	ssize_t count;

	while ((count = capture_read(capture, block, sizeof(block))) > 0) {
		int result;

		total += count;
		if (total > CAPTURE_SPOOL_LIMIT_BYTES || is_bomb(capture, total))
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

	if (capture->spool < 0 && !(capture->size && gzdirect(capture->stream))) {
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
	return ratio(lseek(capture->fd, 0, SEEK_CUR), capture->size);
}
