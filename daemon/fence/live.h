/* live.h: feeds the model from this machine's tracepoints and BPF hooks. */
#pragma once

#include "fence/hooks.h"
#include "fence/settings.h"

#define NAMED_PROCESSES 256

struct live {
	const struct environment *environment;
	const struct fence_settings *settings;
	struct fence_model *model;
	/* Both are NULL while stopped; hooks also if BPF is off. */
	struct trace_source *source;
	struct hooks *hooks;
	bool tracing;
	bool paused;
	/* A mask of enum fence_source: what is on, or will be after the pause. */
	uint64_t sources;
	const char *jobs_provider;
	uint64_t released_ns;
	bool hooks_failed;
	bool has_btf;
	/* The flip hook has fired, so deliveries are no longer needed. */
	bool flips_proven;
	/* The kernel is to be asked what is pending, and when it last was. */
	bool check_owed;
	uint64_t checked_ns;
	/* The model has taken the first answer since the start. */
	bool checked;
	/* The hooks have answered, and the events are being switched to suit. */
	bool selecting;
	/* The processes whose names the model has been told, and in which minute. */
	struct {
		uint32_t tgid;
		uint32_t minute;
	} named[NAMED_PROCESSES];
};

/* Set the first three members, and zero the rest. The calls are collector_ops's. */
void live_start(struct live *live, uint64_t now_ns);
void live_stop(struct live *live, uint64_t now_ns);
void live_changed(struct live *live, const struct machine_change *change, uint64_t now_ns);
void live_pause(struct live *live, bool paused, uint64_t now_ns);
/* False until waits that began before the start have been looked for. */
bool live_has_looked(const struct live *live);
void live_tap_changed(struct live *live);
uint64_t live_tick(struct live *live, uint64_t now_ns);
