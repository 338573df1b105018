#include "views/stream.h"

#include <errno.h>
#include <string.h>

#include "core/memory.h"
#include "views/origin.h"
#include "views/span_report.h"

#define BATCH_SPANS 128

struct parameters {
	char domain[16];
	char process[SPAN_NAME_BYTES];
	char device[SPAN_NAME_BYTES];
	char track[SPAN_NAME_BYTES];
	uint64_t min_ns;
	bool history;
};

struct batch {
	struct field_list spans;
	uint64_t missed;
	uint64_t wall_offset_ns;
};

struct subscription {
	const struct span_ring *ring;
	uint64_t next;
};

struct stream_view {
	struct hub *hub;
	struct batch batch;
	struct span_report spans[BATCH_SPANS];
};

static const struct field parameter_rows[] = {
	FIELD(struct parameters, domain, TEXT, "hyp, fence, etm or incidents."),
	FIELD(struct parameters, process, TEXT,
	      "Only spans of, or caused by, this process: its name or number."),
	FIELD(struct parameters, device, TEXT, "Only spans of this device."),
	FIELD(struct parameters, track, TEXT, "Only spans of this ring, timeline or CRTC."),
	FIELD(struct parameters, min_ns, NUMBER, "Only spans at least this long."),
	FIELD(struct parameters, history, BOOL, "Begin with the spans that are still in memory."),
};
static const struct field_table parameter_fields =
	FIELD_TABLE("StreamParameters", struct parameters, parameter_rows);

static const struct field batch_rows[] = {
	FIELD(struct batch, spans, LIST, "In the order in which they were completed.",
	      .table = &span_report_fields),
	FIELD(struct batch, missed, NUMBER,
	      "Spans, matching or not, that were overwritten before this reader took them."),
	FIELD(struct batch, wall_offset_ns, NUMBER,
	      "Add this to a time for Unix time; null in a replay."),
};
static const struct field_table batch_fields = FIELD_TABLE("Batch", struct batch, batch_rows);

static bool name_passes(const struct span_ring *ring, uint32_t handle, const char *wanted)
{
	const char *name = wanted[0] ? span_ring_text(ring, handle) : wanted;

	return name && strcmp(name, wanted) == 0;
}

static bool process_passes(const struct span_ring *ring, const struct span *span,
			   const char *wanted)
{
	char *end;

	return name_passes(ring, span->process, wanted) ||
	       name_passes(ring, span->cause_label, wanted) ||
	       (span->pid && strtoull(wanted, &end, 10) == span->pid && !*end);
}

static bool passes(const struct span_ring *ring, const struct span *span,
		   const struct parameters *filter)
{
	if (ring->kinds[span->kind].flags & SPAN_KIND_ALWAYS)
		return true;
	return (filter->min_ns == UNKNOWN || span_duration_ns(span) >= filter->min_ns) &&
	       process_passes(ring, span, filter->process) &&
	       name_passes(ring, span->device, filter->device) &&
	       name_passes(ring, span->track, filter->track);
}

static int next_batch(void *self, struct call *call)
{
	struct subscription *subscription = call->state;
	const struct span_ring *ring = subscription->ring;
	struct stream_view *view = self;
	uint64_t first = MAX(subscription->next, span_ring_first(ring));
	uint64_t missed = first - subscription->next;
	size_t count = 0;

	for (subscription->next = first;
	     subscription->next < ring->written && count < BATCH_SPANS;) {
		const struct span *span = span_ring_get(ring, subscription->next++);

		if (passes(ring, span, call->parameters))
			span_report_fill(&view->spans[count++], ring, span);
	}
	view->batch =
		(struct batch){ { view->spans, count }, missed, origin_wall_offset_ns(view->hub) };
	call->reply = &view->batch;
	if (count || missed)
		return CALL_MORE;
	return call->ended ? CALL_DONE : CALL_WAIT;
}

static int call_stream(void *self, struct call *call)
{
	const struct parameters *parameters = call->parameters;
	const struct stream_view *view = self;
	const struct span_ring *ring = hub_spans(view->hub, parameters->domain);
	struct subscription *subscription;
	int result;

	if (!ring)
		return call_fail(call, -EINVAL, "domain must be hyp, fence, etm or incidents");
	subscription = malloc(sizeof(*subscription));
	if (!subscription)
		return call_fail(call, -ENOMEM, "the daemon is out of memory; try again");

	*subscription = (struct subscription){ ring, ring->written };
	if (!view->hub->environment.live)
		subscription->next = 0;
	else if (parameters->history)
		subscription->next = span_ring_first(ring);
	call->state = subscription;

	/* An empty first batch tells the reader that nothing will be missed from now on. */
	result = next_batch(self, call);
	return result == CALL_WAIT ? CALL_MORE : result;
}

static void close_stream(void *self, struct call *call)
{
	free(call->state);
}

static const struct method methods[] = {
	{ "Stream", "One domain's spans as they complete. Only a replay's stream ends.",
	  &parameter_fields, &batch_fields, .flags = METHOD_STREAMS | METHOD_FOLLOWS,
	  .call = call_stream, .next = next_batch, .close = close_stream },
	{ 0 },
};

static void *create(struct hub *hub, const void *settings)
{
	struct stream_view *view = memory_new(1, sizeof(*view));

	view->hub = hub;
	return view;
}

const struct view_ops stream_view = {
	.name = "stream",
	.methods = methods,
	.create = create,
	.destroy = free,
};
