/* source.h: the live hypervisor ring, read into a model. */
#pragma once

#include "hyp/model.h"
#include "hyp/remote.h"

enum hyp_format { HYP_FORMAT_AUTO, HYP_FORMAT_TEXT };

struct hyp_source_settings {
	uint64_t ring_bytes;
	char events[REMOTE_EVENT_LIST_BYTES];
	int format; /* enum hyp_format */
};

struct hyp_source;

/* Touches nothing until it is started. It keeps @status up to date. */
struct hyp_source *hyp_source_new(const struct environment *environment, struct hyp_model *model,
				  struct status *status);
void hyp_source_free(struct hyp_source *source);

/* Does nothing if it is started. status->starting says when tracing has begun. */
void hyp_source_start(struct hyp_source *source, const struct hyp_source_settings *settings);
void hyp_source_stop(struct hyp_source *source, uint64_t now_ns);

/* Feeds the model what has been read, and settles it. Returns when it next needs to run. */
uint64_t hyp_source_tick(struct hyp_source *source, uint64_t now_ns);

void hyp_source_change(struct hyp_source *source, const struct machine_change *change,
		       uint64_t now_ns);
void hyp_source_pause(struct hyp_source *source, bool paused);

bool hyp_source_is_in_place(const struct hyp_source *source);

/* How the reading in place fares; false if it was not tried. */
bool hyp_source_in_place_status(const struct hyp_source *source, struct source_status *status);
