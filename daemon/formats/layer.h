/* layer.h: inside capture.c, one step on the way from a file's bytes to the capture in them. */
#pragma once

#include "formats/capture.h"

struct layer;

struct layer_ops {
	/* As read(), but returns -errno. On damage it sets layer->cut and ends. */
	ssize_t (*read)(struct layer *layer, void *data, size_t size);
	/* Optional. Goes on to an archive's next file; false if there is none. */
	bool (*next)(struct layer *layer);
	void (*release)(struct layer *layer);
};

/* Each kind has it as its first member. */
struct layer {
	const struct layer_ops *ops;
	struct layer *below;
	/* The name of the archive's file that is being read; NULL if this is no archive. */
	const char *member;
	bool cut;
	bool ended;
	uint64_t given_bytes;
	size_t head_length;
	size_t head_used;
	char head[CAPTURE_HEAD_BYTES];
};

/* Gives the head again, and then the rest. Less than @size only at the end. */
ssize_t layer_read(struct layer *layer, void *data, size_t size);

/* Each returns NULL unless the head of @below is of its kind. */
struct layer *layer_open_deflate(struct layer *below);
struct layer *layer_open_archive(struct layer *below);
struct layer *layer_open_utf16(struct layer *below);
