/* opener_bpf_wire.h: the request and the answer of the opener's operation "bpf". */
#pragma once

#include "kernel/opener_wire.h"

#define OPENER_BPF_MAPS 16
#define OPENER_BPF_HOOKS 64

enum hook_state {
	HOOK_UNTRIED,
	HOOK_ATTACHED,
	HOOK_ABSENT, /* no such function or tracepoint, or its module is not loaded */
	HOOK_FAILED, /* it is there, and the kernel refused every alternative */
};

struct opener_hook {
	char name[OPENER_NAME_BYTES];
	/* The section of the alternative that decided: "fentry/drm_atomic_commit". */
	char section[80];
	uint32_t state; /* enum hook_state */
	int32_t error;
};

struct opener_map {
	char name[OPENER_NAME_BYTES];
	uint32_t entries;
	uint32_t value_bytes;
};

/* To add hooks, send the maps of the first answer with it, and that answer's @build. */
struct opener_bpf_request {
	char object[OPENER_NAME_BYTES];
	uint64_t build;
	/* Lists of names, each followed by a space. No @wanted is all. */
	char wanted[1024];
	char attached[2048];
	struct opener_map sizes[4];
	/* Of the first request: the maps of another object that come with it, by name. */
	char borrowed[4][OPENER_NAME_BYTES];
};

/* The descriptors: each map, then a link for each hook that is HOOK_ATTACHED. */
struct opener_bpf_answer {
	uint64_t build;
	uint32_t map_count;
	uint32_t hook_count;
	struct opener_map maps[OPENER_BPF_MAPS];
	struct opener_hook hooks[OPENER_BPF_HOOKS];
};
