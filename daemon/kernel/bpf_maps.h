/*
 * bpf_maps.h: reads a BPF object's arrays and rings with no system call, during
 * which the kernel would skip a kprobe's program.
 */
#pragma once

#include "core/collector.h"
#include "kernel/opener_bpf.h"

/* A BPF_F_MMAPABLE array. Mapped pages count as ours, so it is mapped as it comes into use. */
struct mapped_array {
	const struct opener_bpf *bpf;
	const char *name;
	size_t value_bytes;
	size_t count;
	void *values;
};

void mapped_array_init(struct mapped_array *array, const struct opener_bpf *bpf, const char *name,
		       size_t value_bytes);
/* Leaves it zeroed, which it also accepts. */
void mapped_array_release(struct mapped_array *array);

/* NULL past its end, or without memory. A higher index than ever before moves the values. */
void *mapped_array_at(struct mapped_array *array, size_t index);

/* A ring buffer whose writer says when to wake @collector. */
struct notices;

/* NULL on failure. */
struct notices *notices_new(const struct environment *environment, const char *collector,
			    const struct opener_bpf *bpf, const char *name,
			    void (*take)(void *owner, const void *record), void *owner);
void notices_free(struct notices *notices);

/* Hands a bounded number of records to take(), which must not drain. */
void notices_drain(struct notices *notices);
