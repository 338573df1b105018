/*
 * instance.h: a tracefs instance of our own, through the files that the opener hands
 * over. Whatever is not inline waits for the opener or the kernel's locks, so it
 * is for the worker.
 */
#pragma once

#include "core/buffer.h"
#include "kernel/held.h"
#include "kernel/opener_tracefs.h"
#include "kernel/page.h"

/* Starts zeroed, but for the first two. Masks have bit N for event N of the plan. */
struct instance {
	const char *const *opener;
	struct tracefs_request request;

	/* Only instance_create() and instance_close() change these. */
	struct held files;
	struct page_layout layout;
	uint64_t settings_hash;

	struct {
		int filter;
		int enable;
		/* For the owner to take. */
		struct buffer format;
	} events[INSTANCE_EVENT_LIMIT];
	uint64_t present;
	uint64_t enabled;

	/* Why the last call failed. */
	char reason[256];
	const char *remedy;
};

static inline const struct instance_plan *instance_plan(const struct instance *instance)
{
	return &instance_plans[instance->request.part];
}

static inline size_t instance_cpu_count(const struct instance *instance)
{
	return ((const struct instance_answer *)instance->files.body)->cpu_count;
}

/* @file is INSTANCE_CPU_RING or INSTANCE_CPU_STATS. */
static inline int instance_cpu_fd(const struct instance *instance, size_t cpu, size_t file)
{
	return instance->files.fds[instance->files.fd_count + file -
				   (instance_cpu_count(instance) - cpu) * INSTANCE_CPU_FILES];
}

/* Makes it anew and finds its events, which are all off. */
int instance_create(struct instance *instance);

/* Adds those that a module has brought. */
int instance_find_events(struct instance *instance);

void instance_select(struct instance *instance, uint64_t wanted);

/* Forgets events whose module has gone. False if someone else has changed anything. */
bool instance_check(struct instance *instance);

/* It stops tracing, but only the opener can remove it. */
void instance_close(struct instance *instance);
