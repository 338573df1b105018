/*
 * calls.h: the hypercalls that probes saw in the host: what they add up to, and which stay each
 * one was. It is pure, like the model that owns it.
 */
#pragma once

#include "core/collector.h"
#include "hyp/names.h"
#include "hypercalls_shared.h"

/* For each hypercall. Past it the one with least time goes into "(others)". */
#define HYPERCALL_CALLER_LIMIT 32

struct hypercall {
	/* From the probe before the hvc to the one after it. */
	struct interval time;
	uint32_t number; /* below HYPERCALL_NUMBER_LIMIT */
	uint32_t cpu; /* below CPU_LIMIT */
	uint32_t tid;
	uint32_t pid;
	const char *function;
	/* Its VM, if that is known; else its process. */
	const char *process;
};

/* What a stay's span is told of its call. The names are handles of the spans' ring. */
struct joined_call {
	uint64_t start_ns;
	uint32_t call_ns;
	uint32_t tid;
	uint32_t pid;
	uint32_t function;
	uint32_t process;
	uint16_t number;
	bool joined;
};

struct hypercall_sums {
	uint64_t calls;
	uint64_t call_ns;
	uint64_t stays;
	uint64_t hyp_ns;
	uint64_t max_call_ns;
};

struct hypercall_figures {
	struct hypercall_sums sums;
	struct quantiles lengths;
};

struct hypercall_caller_report {
	char process[VM_NAME_BYTES];
	uint64_t pid;
	const char *function;
	struct hypercall_figures total;
};

struct hypercall_report {
	uint64_t number;
	const char *name;
	struct hypercall_figures windows[WINDOW_COUNT];
	struct field_list callers;
};

struct hypercalls;

/* It borrows all three; @threads may be NULL. */
struct hypercalls *hypercalls_new(const struct hypercall_names *names, struct span_ring *spans,
				  struct threads *threads);
void hypercalls_free(struct hypercalls *calls);

/* A call must come before its stay, unless @refill, which may be NULL, can add it then. */
void hypercalls_add(struct hypercalls *calls, const struct hypercall *call);
void hypercalls_on_empty(struct hypercalls *calls, void (*refill)(void *owner), void *owner);

/* The call that this stay was, borrowed; or NULL. Its times are cut to @resolution_ns. */
const struct joined_call *hypercalls_join(struct hypercalls *calls, uint32_t cpu,
					  struct interval stay, uint32_t resolution_ns);

/* Of struct hypercall_report, most time first. Borrowed until the next report or call. */
struct field_list hypercalls_report(struct hypercalls *calls, uint64_t now_ns);
