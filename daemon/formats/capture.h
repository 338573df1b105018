/* capture.h: the bytes of a capture file or pipe, unpacked if they are packed. */
#pragma once

#include <sys/types.h>

#include "common/util.h"

/* How much of its start tells a capture's kind. */
#define CAPTURE_HEAD_BYTES 65536
/* The most that is unpacked or spooled for a reader that seeks. */
#define CAPTURE_SPOOL_LIMIT_BYTES (2ULL << 30)
/* Packings inside one another, and the files of an archive that are passed over. */
#define CAPTURE_DEPTH_LIMIT 6
#define CAPTURE_MEMBER_LIMIT 65536

struct capture;

/* @path may be "-". Returns -errno if it cannot be opened or read. */
int capture_open(const char *path, struct capture **capture);
void capture_free(struct capture *capture);

/* The first bytes, which capture_read() gives again. */
const char *capture_head(const struct capture *capture, size_t *length);

/* As read(), but returns -errno. Packed data that is cut just ends. */
ssize_t capture_read(struct capture *capture, void *data, size_t size);

/*
 * Instead of capture_read(): a borrowed descriptor of the whole content, at
 * offset 0, that can seek and be mapped. -EFBIG past the limit above, and
 * for a bomb.
 */
int capture_seekable(struct capture *capture);

/* The name of the archive's file that the capture now is; NULL outside an archive. */
const char *capture_member(const struct capture *capture);

/* Becomes the next file: 1, or 0 if there is none. -EFBIG as above, and -E2BIG for too many. */
int capture_next_member(struct capture *capture);

/* Unpacking stopped at CAPTURE_DEPTH_LIMIT, so its bytes are of no use. */
bool capture_is_too_deep(const struct capture *capture);

/* True once packed data has been found cut or damaged. */
bool capture_is_cut(const struct capture *capture);

/* How much has been read, from 0 to 1; NAN for a pipe. */
double capture_progress(const struct capture *capture);
