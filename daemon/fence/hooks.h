/* hooks.h: the BPF programs of bpf/fence.bpf.c, as a source of trace events. */
#pragma once

#include "fence/fact.h"
#include "kernel/source.h"

struct hooks;

struct hooks_config {
	const struct environment *environment;
	/* Records are injected here. */
	struct trace_source *source;
	/* Runs from the loop after each hooks_attach(). */
	void (*attached)(void *owner);
	void *owner;
};

/* Loads nothing yet. @config is copied. */
struct hooks *hooks_new(const struct hooks_config *config);
/* Detaches everything. Accepts NULL, as do the calls that only read. */
void hooks_free(struct hooks *hooks);

/* Asks for those that are still missing; call it again when a module of DRM loads. */
void hooks_attach(struct hooks *hooks);
bool hooks_busy(const struct hooks *hooks);
void hooks_pause(struct hooks *hooks, bool paused);

struct hooks_losses {
	uint64_t detail;
	uint64_t vital;
};

/* Injects a bounded slice of the records. Returns how many were lost since the last call. */
struct hooks_losses hooks_drain(struct hooks *hooks);

/* Injects what the kernel has pending now. Only with SOURCE_CHECKS. */
void hooks_check(struct hooks *hooks);
/* Each screen is described again at its next commit. */
void hooks_repeat_screens(struct hooks *hooks);

/* A mask of the enum fence_source that they give. */
uint64_t hooks_sources(const struct hooks *hooks);
/* How @source is hooked, such as "BPF fentry"; NULL if it is not. */
const char *hooks_provider(const struct hooks *hooks, enum fence_source source);
/* Why @source is not hooked although the kernel has it; NULL if nothing is amiss. */
const char *hooks_fault(const struct hooks *hooks, enum fence_source source);
