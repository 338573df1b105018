/*
 * opener_bpf.h: one object of bpf/, loaded and attached by the opener. It stays
 * in the kernel for as long as we hold its descriptors. bpf/kernel.h says how a
 * program's name makes it an alternative of a hook.
 */
#pragma once

#include "core/status.h"
#include "kernel/opener.h"
#include "kernel/opener_bpf_wire.h"

struct opener_bpf;

/*
 * Loads nothing yet. @done runs from the loop after each opener_bpf_attach(),
 * and may free the object. Its @error is 0 even if no hook could be attached:
 * ask opener_bpf_hook() about those that matter.
 */
struct opener_bpf *opener_bpf_new(struct event_base *loop, const char *object,
				  void (*done)(void *owner, int error, const char *message),
				  void *owner);

/* Detaches everything and drops a call in flight. Accepts NULL. */
void opener_bpf_free(struct opener_bpf *bpf);

/* Before the first attach, for at most 4 maps: max_entries, or a ring's bytes. */
void opener_bpf_size_map(struct opener_bpf *bpf, const char *map, uint32_t entries);

/* Likewise: uses the map of that name of @lender, which must last until the first @done. */
void opener_bpf_borrow_map(struct opener_bpf *bpf, const struct opener_bpf *lender,
			   const char *map);

/*
 * Attaches those of @hooks (names between spaces; NULL for all) that are not yet
 * attached, on the same maps as before: call it again when a module loads. If a
 * call is in flight, this one follows it.
 */
void opener_bpf_attach(struct opener_bpf *bpf, const char *hooks);

bool opener_bpf_busy(const struct opener_bpf *bpf);

/* Never NULL: HOOK_UNTRIED if nothing is known of it. Borrowed until the next @done. */
const struct opener_hook *opener_bpf_hook(const struct opener_bpf *bpf, const char *name);

static inline bool opener_bpf_attached(const struct opener_bpf *bpf, const char *name)
{
	return opener_bpf_hook(bpf, name)->state == HOOK_ATTACHED;
}

struct wanted_hook {
	const char *name;
	/* The caller's own bits, for what it then sees. */
	unsigned int sight;
	/* What is lost without it; NULL if nothing works then. */
	const char *loss;
};

/* Sets @status by which of @hooks are attached, and adds to @sight. False if nothing works. */
bool opener_bpf_judge(const struct opener_bpf *bpf, const struct wanted_hook *hooks, size_t count,
		      struct status *status, unsigned int *sight);

/* The borrowed descriptor of a hook's link, as for an iterator; negative if it has none. */
int opener_bpf_link(const struct opener_bpf *bpf, const char *name);

/* A borrowed descriptor, or -ENOENT. Global variables are in ".bss" and ".data". */
int opener_bpf_map(const struct opener_bpf *bpf, const char *name);
size_t opener_bpf_entries(const struct opener_bpf *bpf, const char *name);

/*
 * Maps the first @count values of a BPF_F_MMAPABLE array or of ".bss", to read
 * and write; release it with munmap(). NULL if that fails, or if a value is not
 * of @value_bytes, as when the opener is of another build.
 */
void *opener_bpf_mmap(const struct opener_bpf *bpf, const char *name, size_t value_bytes,
		      size_t count);
