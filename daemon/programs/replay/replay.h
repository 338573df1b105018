/* replay.h: what the reader of each capture format works with. */
#pragma once

#include "formats/capture.h"
#include "views/hub.h"

struct replay {
	struct hub *hub;
	struct capture *capture;
	/* Events that a model took. The reader counts them; with none the replay fails. */
	uint64_t events;
	/* For collector_ops.finish(); the reader sets it. */
	uint64_t whole_from_ns;
	/* Private to replay_advance(). */
	uint64_t next_tick_ns;
	unsigned int until_flush;
	void (*flush)(void *owner);
	void *owner;
};

struct replay_format {
	const char *name;
	bool (*matches)(const char *head, size_t length);
	/* Reports its own warnings and errors through log.h. Returns 0 or -errno. */
	int (*read)(struct replay *replay);
};

extern const struct replay_format replay_text;
extern const struct replay_format replay_trace_dat;
extern const struct replay_format replay_perfetto;
extern const struct replay_format replay_perf_data;

void replay_tick(struct replay *replay, uint64_t time_ns);

/*
 * Call before each event, or ETM window, with its time. It ages the models and
 * waits for a stream's reader, so that no span is overwritten before it is sent.
 */
static inline void replay_advance(struct replay *replay, uint64_t time_ns)
{
	if (!replay->until_flush-- || time_ns >= replay->next_tick_ns)
		replay_tick(replay, time_ns);
	replay->hub->now_ns = MAX(replay->hub->now_ns, time_ns);
}

/* Reports @error of capture_seekable(), and returns it. */
int replay_refuse_unpacking(const struct replay *replay, int error);
void replay_warn_of_damage(const struct replay *replay);

/* Finds the capture's format and reads it whole. It reports why it fails. */
int replay_run(struct replay *replay);
