/* objects.h: the compiled programs of bpf/, which the build embeds. */
#pragma once

#include <stddef.h>

struct embedded_object {
	const char *name;
	const unsigned char *bytes;
	size_t size;
};

/* Ends with one that has no name. */
extern const struct embedded_object embedded_objects[];

/* Likewise, those that the item "bpf" must not load for the daemon: only "hypercalls". */
extern const struct embedded_object own_objects[];
