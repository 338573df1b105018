/* The method Record: passes on what the collectors give to the tap. */
#include <errno.h>

#include "common/clock.h"
#include "core/memory.h"
#include "views/recorder_parts.h"

#define HELD_BYTES (8U << 20)
#define PIECE_BYTES (192U << 10)
/* The sources hand their events on within this. */
#define GRACE_NS (500 * NS_PER_MS)
/* A collector that is still starting after this is not waited for. */
#define START_LIMIT_NS (30 * NS_PER_S)
#define TIME_DIGITS 21

struct parameters {
	uint64_t duration_ns;
};

struct piece {
	struct field_bytes lines;
	uint64_t from_ns;
	uint64_t to_ns;
	bool overflowed;
};

struct recording {
	struct piece piece;
	uint64_t begin_by_ns;
	uint64_t close_ns;
	bool begun;
	bool tapping;
	size_t sent;
	size_t length;
	char held[HELD_BYTES];
};

static const struct field parameter_rows[] = {
	FIELD(struct parameters, duration_ns, NUMBER, "For how long; by default until StopRecord."),
};
const struct field_table record_parameter_fields =
	FIELD_TABLE("RecordParameters", struct parameters, parameter_rows);

static const struct field piece_rows[] = {
	FIELD(struct piece, lines, BYTES,
	      "Whole lines: a time to sort by, a space, and a line of trace text. The first piece "
	      "has none."),
	FIELD(struct piece, from_ns, NUMBER, "When the recording began."),
	FIELD(struct piece, to_ns, NUMBER,
	      "When it ends, once that is known. Drop any later line."),
	FIELD(struct piece, overflowed, BOOL,
	      "It ended early, as the reader fell 4 to 8 MiB behind."),
};
const struct field_table record_piece_fields = FIELD_TABLE("RecordPiece", struct piece, piece_rows);

static void end_at(struct recording *recording, uint64_t time_ns, uint64_t now_ns)
{
	recording->piece.to_ns = MIN(recording->piece.to_ns, time_ns);
	recording->close_ns = MIN(recording->close_ns, MAX(time_ns, now_ns) + GRACE_NS);
}

/* A recording with holes would replay to wrong figures, so it ends where the first would be. */
static void tap(void *owner, uint64_t time_ns, const char *line, size_t length)
{
	struct recording *recording = owner;
	char *at = recording->held + recording->length;

	if (!recording->begun || time_ns > recording->piece.to_ns)
		return;
	if (recording->length + TIME_DIGITS + length + 1 > HELD_BYTES) {
		recording->piece.overflowed = true;
		end_at(recording, MAX(time_ns, 1) - 1, clock_now_ns());
		return;
	}
	at += sprintf(at, "%llu ", (unsigned long long)time_ns);
	at = mempcpy(at, line, length);
	*at++ = '\n';
	recording->length = at - recording->held;
}

static void set_tap(struct recorder *recorder, bool on)
{
	struct hub *hub = recorder->hub;

	if (!on && !recorder->recording->tapping)
		return;
	recorder->recording->tapping = on;
	hub->environment.tap = on ? tap : NULL;
	hub->environment.tap_owner = recorder->recording;
	for (size_t i = 0; i < hub->collector_count; i++)
		if (hub->collectors[i].ops->tap_changed)
			hub->collectors[i].ops->tap_changed(hub->collectors[i].self,
							    clock_now_ns());
	hub->environment.wake(hub->environment.owner, 0);
}

uint64_t recording_tick(struct recorder *recorder, uint64_t now_ns)
{
	if (recorder->recording && !recorder->recording->begun)
		return MAX(recorder->recording->begin_by_ns, now_ns + GRACE_NS);
	if (!recorder->recording || !recorder->recording->tapping)
		return NEVER;
	if (now_ns < recorder->recording->close_ns)
		return recorder->recording->close_ns;
	set_tap(recorder, false);
	return NEVER;
}

static bool must_wait(const struct recorder *recorder, const struct call *call)
{
	return hub_is_starting(recorder->hub, HUB_RECORDED) &&
	       call->now_ns < recorder->recording->begin_by_ns;
}

/*
 * The caller may have started the daemon, through its socket, and would get an empty
 * recording. The tap then has more events switched on, which takes a while too; once
 * they are, it is set again, so that the collectors name what they already know.
 */
static int begin(struct recorder *recorder, struct call *call)
{
	const struct parameters *parameters = call->parameters;
	struct recording *recording = call->state;

	if (!recording->tapping && !must_wait(recorder, call))
		set_tap(recorder, true);
	if (must_wait(recorder, call))
		return CALL_WAIT;
	recording->begun = true;
	recording->piece.from_ns = clock_now_ns();
	set_tap(recorder, true);
	if (parameters->duration_ns != UNKNOWN)
		end_at(recording, recording->piece.from_ns + parameters->duration_ns, 0);
	call->reply = &recording->piece;
	return CALL_MORE;
}

int record_next(void *self, struct call *call)
{
	struct recording *recording = call->state;
	const char *start;
	size_t size;

	if (!recording->begun)
		return begin(self, call);
	/* What is left is moved only once that costs less than what was sent. */
	if (recording->sent >= recording->length - recording->sent) {
		recording->length -= recording->sent;
		memmove(recording->held, recording->held + recording->sent, recording->length);
		recording->sent = 0;
	}
	start = recording->held + recording->sent;
	size = MIN(recording->length - recording->sent, PIECE_BYTES);
	if (!size && recording->tapping)
		return CALL_WAIT;
	if (size)
		size = (const char *)memrchr(start, '\n', size) + 1 - start;
	recording->sent += size;
	recording->piece.lines = (struct field_bytes){ start, size };
	call->reply = &recording->piece;
	return size ? CALL_MORE : CALL_DONE;
}

int record_call(void *self, struct call *call)
{
	struct recorder *recorder = self;
	struct recording *recording;

	if (!recorder->hub->environment.live)
		return call_fail(call, -EINVAL,
				 "a replay has nothing to record; it is a file already");
	if (recorder->recording)
		return call_fail(call, -EBUSY,
				 "someone else is recording; try again when they are done");

	call->state = recorder->recording = recording = memory_reserve(sizeof(*recording));
	recording->piece = (struct piece){ { recording->held, 0 }, .to_ns = NEVER };
	recording->close_ns = NEVER;
	recording->begin_by_ns = call->now_ns + START_LIMIT_NS;
	recorder->hub->environment.wake(recorder->hub->environment.owner, START_LIMIT_NS);
	return begin(recorder, call);
}

void record_close(void *self, struct call *call)
{
	struct recorder *recorder = self;

	if (!call->state)
		return;
	set_tap(recorder, false);
	memory_release(TAKE_PTR(recorder->recording), sizeof(struct recording));
}

int stop_record_call(void *self, struct call *call)
{
	struct recorder *recorder = self;
	const struct environment *environment = &recorder->hub->environment;

	if (!recorder->recording || !recorder->recording->begun)
		return call_fail(call, -ENOENT, "nobody is recording");
	end_at(recorder->recording, call->now_ns, call->now_ns);
	environment->wake(environment->owner, GRACE_NS);
	return CALL_DONE;
}
