/* The method Export: a Perfetto trace of memory, of an incident, or of a capture as it goes by. */
#include <errno.h>

#include "views/recorder_parts.h"
#include "views/span_copy.h"

#define PIECE_BYTES (48U << 10)

struct parameters {
	uint64_t incident;
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t last_ns;
};

struct piece {
	struct field_bytes data;
	uint64_t spans;
};

struct transfer {
	struct piece piece;
	char block[PIECE_BYTES];
	/* Its caller has gone. */
	bool closed;

	/* Of an incident, whose file the worker reads a block at a time. */
	const struct incident_store *store;
	uint64_t incident;
	int fd;
	struct work read;
	bool asked;
	ssize_t result;

	/* Of spans. */
	struct perfetto_export *perfetto_export;
	/* NULL if they are of a capture as it goes by. */
	struct span_copy *copy;
	bool drawn;
	size_t sent;
	struct interval when;
	uint64_t next[HISTORY_RINGS];
};

static const struct field parameter_rows[] = {
	FIELD(struct parameters, incident, NUMBER, "A saved incident, in place of memory."),
	FIELD(struct parameters, from_ns, NUMBER, "Only spans that end after this."),
	FIELD(struct parameters, to_ns, NUMBER, "Only spans that begin before this."),
	FIELD(struct parameters, last_ns, NUMBER,
	      "Only so far back from now. Live, the default is the setting before."),
};
const struct field_table export_parameter_fields =
	FIELD_TABLE("ExportParameters", struct parameters, parameter_rows);

static const struct field piece_rows[] = {
	FIELD(struct piece, data, BYTES, "The next bytes of the trace."),
	FIELD(struct piece, spans, NUMBER, "The spans in it so far; null for an incident."),
};
const struct field_table export_piece_fields = FIELD_TABLE("ExportPiece", struct piece, piece_rows);

static void follow(const struct history *history, struct transfer *export, bool ended)
{
	for (size_t r = 0; r < history->ring_count; r++) {
		const struct span_ring *ring = history->rings[r].ring;
		uint64_t first = span_ring_first(ring);

		if (export->next[r] < first)
			perfetto_export_add_note(export->perfetto_export,
						 "some spans before this were overwritten",
						 span_interval(span_ring_get(ring, first)));
		for (uint64_t i = MAX(export->next[r], first); i < ring->written; i++)
			if (intervals_touch(span_interval(span_ring_get(ring, i)), export->when))
				perfetto_export_add_span(export->perfetto_export, ring,
							 span_ring_get(ring, i));
		export->next[r] = ring->written;
	}
	if (ended)
		perfetto_export_finish(export->perfetto_export);
	export->drawn = ended;
}

static void draw(const struct recorder *recorder, struct transfer *export, bool ended)
{
	struct buffer *out = &export->perfetto_export->tracks.out;

	if (export->sent && out->length - export->sent < PIECE_BYTES) {
		out->length -= export->sent;
		memmove(out->data, out->data + export->sent, out->length);
		export->sent = 0;
	}
	if (!export->copy)
		follow(recorder->history, export, ended);
	else if (out->length - export->sent < PIECE_BYTES)
		export->drawn = span_copy_step(export->copy);
}

static int next_of_export(const struct recorder *recorder, struct transfer *export,
			  struct call *call)
{
	const struct buffer *out = &export->perfetto_export->tracks.out;
	size_t size;

	if (!export->drawn)
		draw(recorder, export, call->ended);
	if (out->failed)
		return call_fail(call, -ENOMEM,
				 "the trace does not fit in memory; ask for less time");
	size = MIN(out->length - export->sent, PIECE_BYTES);
	if (!export->copy && !export->drawn && size < PIECE_BYTES)
		return CALL_WAIT;

	if (size)
		memcpy(export->block, out->data + export->sent, size);
	export->piece = (struct piece){ { export->block, size }, export->perfetto_export->spans };
	export->sent += size;
	return export->drawn && export->sent == out->length ? CALL_DONE : CALL_MORE;
}

static void read_block(void *self)
{
	struct transfer *export = self;

	if (export->fd < 0)
		export->result = export->fd =
			incident_store_open_trace(export->store, export->incident);
	if (export->fd < 0)
		return;
	export->result = read(export->fd, export->block, sizeof(export->block));
	if (export->result < 0)
		export->result = -errno;
}

static void have_block(void *self)
{
	struct transfer *export = self;

	if (export->closed && export->fd >= 0)
		close(TAKE_FD(export->fd));
}

int export_next(void *self, struct call *call)
{
	const struct recorder *recorder = self;
	struct transfer *export = call->state;

	call->reply = &export->piece;
	if (export->perfetto_export)
		return next_of_export(recorder, export, call);
	if (!export->asked)
		worker_give(recorder->hub->environment.worker, &export->read);
	export->asked = export->read.pending;
	if (export->read.pending)
		return CALL_WAIT;
	if (export->result < 0)
		return call_fail(call, -EIO, "cannot read the incident: %s",
				 strerror((int)-export->result));
	export->piece = (struct piece){ { export->block, export->result }, UNKNOWN };
	return export->result ? CALL_MORE : CALL_DONE;
}

static struct interval wanted_time(const struct recorder *recorder, const struct call *call)
{
	const struct parameters *parameters = call->parameters;
	const struct hub *hub = recorder->hub;
	struct interval when = { parameters->from_ns, parameters->to_ns };
	uint64_t last_ns = parameters->last_ns;

	if (last_ns == UNKNOWN && hub->environment.live)
		last_ns = recorder->settings->before_ns;
	if (when.from_ns == UNKNOWN)
		when.from_ns = MAX(hub->started_ns, call->now_ns - MIN(call->now_ns, last_ns));
	return when;
}

static int begin(struct recorder *recorder, struct transfer *export, struct call *call)
{
	const struct parameters *parameters = call->parameters;

	if (parameters->incident != UNKNOWN) {
		export->store = &recorder->store;
		export->incident = parameters->incident;
		export->read = (struct work){ read_block, have_block, export, .serving = true };
		return incidents_find(recorder, parameters->incident, call) ? 0 : -ENOENT;
	}
	hub_catch_up(recorder->hub);
	export->perfetto_export = perfetto_export_new();
	export->perfetto_export->reader =
		(struct span_reader){ recorder->hub->environment.threads, call->root };
	export->when = wanted_time(recorder, call);
	if (recorder->hub->environment.live || call->ended)
		export->copy =
			span_copy_new(recorder->history, export->when, export->perfetto_export);
	return 0;
}

/* A transfer outlives its caller for as long as the worker has it. */
static void free_closed(struct recorder *recorder)
{
	for (struct transfer **slot = recorder->exports; slot < recorder->exports + EXPORT_LIMIT;
	     slot++) {
		if (*slot && (*slot)->closed && !(*slot)->read.pending) {
			cleanup_close(&(*slot)->fd);
			free(TAKE_PTR(*slot));
		}
	}
}

int export_call(void *self, struct call *call)
{
	struct recorder *recorder = self;
	struct transfer *export;
	size_t slot = 0;

	free_closed(recorder);
	while (slot < EXPORT_LIMIT && recorder->exports[slot])
		slot++;
	if (slot == EXPORT_LIMIT)
		return call_fail(call, -EBUSY,
				 "two exports are under way; try again when one is done");
	export = call->state = recorder->exports[slot] = calloc(1, sizeof(*export));
	if (!export)
		return call_fail(call, -ENOMEM, "the daemon is out of memory; try again");
	export->fd = -1;
	return begin(recorder, export, call) ?: export_next(self, call);
}

void export_close(void *self, struct call *call)
{
	struct transfer *export = call->state;

	if (!export)
		return;
	export->closed = true;
	span_copy_free(export->copy);
	perfetto_export_free(export->perfetto_export);
	free_closed(self);
}

void exports_finish(struct recorder *recorder)
{
	for (size_t i = 0; i < EXPORT_LIMIT; i++)
		if (recorder->exports[i])
			worker_finish(recorder->hub->environment.worker,
				      &recorder->exports[i]->read);
	free_closed(recorder);
}
