/* why_overlap.h: what else went on in a stretch of time. It proves no cause. */
#pragma once

#include "views/hub.h"

#define OVERLAP_SHARES 16
#define OVERLAP_THREADS 32

struct evidence;

struct overlap_share {
	const char *name;
	uint64_t count;
	uint64_t time_ns;
	uint64_t longest_ns;
};

struct overlap_thread {
	uint64_t tid;
	uint64_t waits;
	uint64_t wait_ns;
	char name[THREAD_NAME_BYTES];
	char behind[THREAD_NAME_BYTES];
};

/* Starts zeroed. Set @when, and add the CPUs and threads. With no CPU, it is of all. */
struct overlap {
	struct interval when;

	uint64_t stays;
	uint64_t hyp_ns;
	bool hyp_complete;
	struct field_list cpus, reasons, guests, threads;

	bool some_cpus;
	bool involved[CPU_LIMIT];
	uint64_t cpu_items[CPU_LIMIT];
	struct overlap_share reason_items[OVERLAP_SHARES], guest_items[OVERLAP_SHARES];
	struct overlap_thread thread_items[OVERLAP_THREADS];
};

extern const struct field_table overlap_parameter_fields, overlap_fields;

/* UNKNOWN, and one that is there already, change nothing. */
void overlap_add_cpu(struct overlap *overlap, uint64_t cpu);
void overlap_add_thread(struct overlap *overlap, uint64_t tid);

void overlap_find(struct overlap *overlap, const struct hub *hub);
void overlap_say(const struct overlap *overlap, struct evidence *out);

/* The method Overlap. */
int overlap_answer(struct overlap *overlap, const struct hub *hub, struct call *call);
