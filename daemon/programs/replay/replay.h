/* replay.h: what the reader of each capture format works with. */
#pragma once

#include "formats/capture.h"
#include "views/hub.h"

struct replay {
	struct hub *hub;
	struct capture *capture;
	/* The capture is one of several inputs. */
	bool merges;
	/* Events that a model took. The reader counts them; with none the replay fails. */
	uint64_t events;
	/* Events of ours that could not be read, and the first one's name and line, if any. */
	uint64_t unread;
	char unread_name[64];
	uint64_t unread_line;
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
	/* Optional. Where matches() takes much: true for the capture among an archive's files. */
	bool (*is_sure)(const char *head, size_t length);
};

extern const struct replay_format replay_text;
extern const struct replay_format replay_trace_dat;
extern const struct replay_format replay_perfetto;
extern const struct replay_format replay_perf_data;

/* Ends the models' input, as replay_run() does. */
void replay_finish(struct replay *replay);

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

/* replay_run() warns of these, or fails for them if there is nothing else. */
void replay_note_unread(struct replay *replay, const char *name);

/* Reports @error of capture_seekable(), and returns it. */
int replay_refuse_unpacking(const struct replay *replay, int error);
void replay_warn_of_damage(const struct replay *replay);

/* Finds the capture's format and reads it whole. It reports why it fails. */
int replay_run(struct replay *replay);
