/* track_events.h: tracks, slices, counters and flows as packets of a Perfetto trace. */
#pragma once

#include "core/buffer.h"
#include "core/window.h"

#define TRACK_NAME_BYTES 160
#define SLICE_ARGUMENTS 10

/* With no @text it is @number; if that is UNKNOWN too, it is left out. */
struct slice_argument {
	const char *name;
	const char *text;
	uint64_t number;
};

struct slice {
	const char *name;
	struct interval when;
	/* Ends at the first with no name. */
	struct slice_argument arguments[SLICE_ARGUMENTS];
};

/* A point on a lane, which is one row of a track. */
struct flow_end {
	uint64_t lane;
	uint64_t time_ns;
	const char *name;
};

struct track_writer {
	struct buffer out;
	struct table *tracks;
	uint64_t last_uuid;
	uint64_t last_flow;
};

void track_writer_init(struct track_writer *writer);
void track_writer_free(struct track_writer *writer);

/*
 * Slices may come in any order. One that would overlap an earlier one goes on
 * another lane of its track, so none ever needs to nest. Returns the lane.
 */
uint64_t track_add_slice(struct track_writer *writer, const char *group, const char *track,
			 const struct slice *slice);
void track_add_count(struct track_writer *writer, const char *group, const char *track,
		     uint64_t time_ns, uint64_t value);

/* An arrow between two instants. @from must not be later than @to. */
void track_add_flow(struct track_writer *writer, struct flow_end from, struct flow_end to);

#define FTRACE_MESSAGE_FIELDS 3

/* One of FtraceEvent's messages, with numbers alone. What has an id of 0 is left out. */
struct ftrace_message {
	unsigned int id;
	uint64_t time_ns;
	struct {
		unsigned int id;
		uint64_t value;
	} fields[FTRACE_MESSAGE_FIELDS];
};

/* As if the kernel had logged them on @cpu, in this order. */
void track_add_ftrace(struct track_writer *writer, unsigned int cpu,
		      const struct ftrace_message *messages, size_t count);
