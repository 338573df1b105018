#include "formats/track_events.h"

#include "common/hash.h"
#include "common/text.h"
#include "core/protobuf.h"
#include "core/table.h"

/* A track that is pushed out is described again, and Perfetto merges the two by name. */
#define TRACK_LIMIT 4096
#define LANE_LIMIT 32

/* The numbers of perfetto_trace.proto. */
enum { TRACE_PACKET = 1 };
enum { PACKET_TIMESTAMP = 8, PACKET_SEQUENCE = 10, PACKET_EVENT = 11, PACKET_TRACK = 60 };
enum { PACKET_FTRACE = 1, BUNDLE_CPU = 1, BUNDLE_EVENT = 2, FTRACE_TIMESTAMP = 1 };
enum { TRACK_UUID = 1, TRACK_NAME = 2, TRACK_PARENT = 5, TRACK_COUNTER = 8 };
enum { EVENT_ARGUMENT = 4, EVENT_TYPE = 9, EVENT_TRACK = 11, EVENT_NAME = 23, EVENT_COUNT = 30 };
enum { EVENT_FLOW = 47, EVENT_FLOW_END = 48 };
enum { ARGUMENT_NUMBER = 3, ARGUMENT_TEXT = 6, ARGUMENT_NAME = 10 };
enum event_type { TYPE_BEGIN = 1, TYPE_END, TYPE_INSTANT, TYPE_COUNTER };

struct lane {
	uint64_t uuid;
	uint64_t free_from_ns;
};

struct track {
	uint64_t hash;
	size_t lane_count;
	struct lane lanes[LANE_LIMIT];
};

struct open_event {
	size_t packet;
	size_t event;
};

void track_writer_init(struct track_writer *writer)
{
	*writer = (struct track_writer){
		.tracks = table_new(TRACK_LIMIT, sizeof(uint64_t), sizeof(struct track)),
	};
}

void track_writer_free(struct track_writer *writer)
{
	table_free(writer->tracks);
	buffer_free(&writer->out);
}

static void add_name(struct buffer *out, unsigned int field, const char *name)
{
	char clean[4 * TRACK_NAME_BYTES];

	text_clean(clean, sizeof(clean), name, strlen(name));
	proto_string(out, field, clean);
}

static size_t begin_packet(struct buffer *out)
{
	size_t packet = proto_begin(out, TRACE_PACKET);

	proto_number(out, PACKET_SEQUENCE, 1);
	return packet;
}

static uint64_t describe(struct track_writer *writer, uint64_t parent, const char *name,
			 bool counts)
{
	struct buffer *out = &writer->out;
	size_t packet = begin_packet(out);
	size_t track = proto_begin(out, PACKET_TRACK);

	proto_number(out, TRACK_UUID, ++writer->last_uuid);
	add_name(out, TRACK_NAME, name);
	if (parent)
		proto_number(out, TRACK_PARENT, parent);
	if (counts)
		proto_end(out, proto_begin(out, TRACK_COUNTER));
	proto_end(out, track);
	proto_end(out, packet);
	return writer->last_uuid;
}

static struct track *find_track(struct track_writer *writer, uint64_t parent, const char *name)
{
	uint64_t hash = hash_mix(hash_bytes(name, strlen(name)), parent);
	bool added;

	return table_get(writer->tracks, &hash, &added);
}

static uint64_t only_lane(struct track_writer *writer, uint64_t parent, const char *name,
			  bool counts)
{
	struct lane *lane = &find_track(writer, parent, name)->lanes[0];

	if (!lane->uuid)
		lane->uuid = describe(writer, parent, name, counts);
	return lane->uuid;
}

static uint64_t take_lane(struct track_writer *writer, uint64_t parent, const char *name,
			  struct interval when)
{
	struct track *track = find_track(writer, parent, name);
	size_t count = MIN(track->lane_count, LANE_LIMIT);
	struct lane *lane = track->lanes;

	while (lane < track->lanes + count && lane->free_from_ns > when.from_ns)
		lane++;
	if (lane == track->lanes + count) {
		lane = &track->lanes[track->lane_count++ % LANE_LIMIT];
		lane->uuid = describe(writer, parent, name, false);
	}
	lane->free_from_ns = when.to_ns;
	return lane->uuid;
}

static struct open_event begin_event(struct buffer *out, enum event_type type, uint64_t lane,
				     uint64_t time_ns)
{
	struct open_event open = { begin_packet(out) };

	proto_number(out, PACKET_TIMESTAMP, time_ns);
	open.event = proto_begin(out, PACKET_EVENT);
	proto_number(out, EVENT_TYPE, type);
	proto_number(out, EVENT_TRACK, lane);
	return open;
}

static void end_event(struct buffer *out, struct open_event open)
{
	proto_end(out, open.event);
	proto_end(out, open.packet);
}

static void add_argument(struct buffer *out, const struct slice_argument *argument)
{
	size_t begun;

	if (!argument->text && argument->number == UNKNOWN)
		return;
	begun = proto_begin(out, EVENT_ARGUMENT);
	proto_string(out, ARGUMENT_NAME, argument->name);
	if (argument->text)
		add_name(out, ARGUMENT_TEXT, argument->text);
	else
		proto_number(out, ARGUMENT_NUMBER, argument->number);
	proto_end(out, begun);
}

uint64_t track_add_slice(struct track_writer *writer, const char *group, const char *track,
			 const struct slice *slice)
{
	uint64_t lane = take_lane(writer, only_lane(writer, 0, group, false), track, slice->when);
	struct buffer *out = &writer->out;
	struct open_event open = begin_event(out, TYPE_BEGIN, lane, slice->when.from_ns);

	add_name(out, EVENT_NAME, slice->name);
	for (size_t i = 0; i < SLICE_ARGUMENTS && slice->arguments[i].name; i++)
		add_argument(out, &slice->arguments[i]);
	end_event(out, open);
	end_event(out, begin_event(out, TYPE_END, lane, slice->when.to_ns));
	return lane;
}

void track_add_count(struct track_writer *writer, const char *group, const char *track,
		     uint64_t time_ns, uint64_t value)
{
	uint64_t lane = only_lane(writer, only_lane(writer, 0, group, false), track, true);
	struct open_event open = begin_event(&writer->out, TYPE_COUNTER, lane, time_ns);

	proto_number(&writer->out, EVENT_COUNT, value);
	end_event(&writer->out, open);
}

static void add_flow_end(struct track_writer *writer, struct flow_end end, unsigned int field)
{
	struct open_event open = begin_event(&writer->out, TYPE_INSTANT, end.lane, end.time_ns);

	proto_string(&writer->out, EVENT_NAME, end.name);
	proto_fixed64(&writer->out, field, writer->last_flow);
	end_event(&writer->out, open);
}

void track_add_flow(struct track_writer *writer, struct flow_end from, struct flow_end to)
{
	writer->last_flow++;
	add_flow_end(writer, from, EVENT_FLOW);
	add_flow_end(writer, to, EVENT_FLOW_END);
}

static void add_message(struct buffer *out, const struct ftrace_message *message)
{
	size_t event = proto_begin(out, BUNDLE_EVENT), payload;

	proto_number(out, FTRACE_TIMESTAMP, message->time_ns);
	payload = proto_begin(out, message->id);
	for (size_t i = 0; i < FTRACE_MESSAGE_FIELDS; i++)
		if (message->fields[i].id)
			proto_number(out, message->fields[i].id, message->fields[i].value);
	proto_end(out, payload);
	proto_end(out, event);
}

void track_add_ftrace(struct track_writer *writer, unsigned int cpu,
		      const struct ftrace_message *messages, size_t count)
{
	struct buffer *out = &writer->out;
	size_t packet = begin_packet(out);
	size_t bundle = proto_begin(out, PACKET_FTRACE);

	proto_number(out, BUNDLE_CPU, cpu);
	for (size_t i = 0; i < count; i++)
		if (messages[i].id)
			add_message(out, &messages[i]);
	proto_end(out, bundle);
	proto_end(out, packet);
}
