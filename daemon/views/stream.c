#include "views/stream.h"

#include <errno.h>
#include <string.h>

#include "core/memory.h"
#include "views/origin.h"
#include "views/span_report.h"

#define BATCH_SPANS 128
#define OTHER_DOMAINS "fence, etm, sched or incidents"

struct parameters {
	char domain[16];
	char process[SPAN_NAME_BYTES];
	char device[SPAN_NAME_BYTES];
	char track[SPAN_NAME_BYTES];
	char reason[SPAN_NAME_BYTES];
	uint64_t min_ns;
	bool history;
};

struct batch {
	struct field_list spans;
	uint64_t missed;
	uint64_t wall_offset_ns;
};

struct cursor {
	const struct span_ring *ring;
	uint64_t next;
};

struct subscription {
	struct cursor cursors[HUB_COLLECTOR_LIMIT];
	size_t count;
};

struct stream_view {
	struct hub *hub;
	struct batch batch;
	struct span_report spans[BATCH_SPANS];
};

static const struct field parameter_rows[] = {
	FIELD(struct parameters, domain, TEXT, "hyp, which includes kvm; or " OTHER_DOMAINS "."),
	FIELD(struct parameters, process, TEXT,
	      "Only spans of, or caused by, this process or VM: its name or number."),
	FIELD(struct parameters, device, TEXT, "Only spans of this device."),
	FIELD(struct parameters, track, TEXT, "Only spans of this ring, timeline or CRTC."),
	FIELD(struct parameters, reason, TEXT,
	      "Only spans with this label or name; host_hcall takes in host_hcall:43."),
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

static bool process_passes(struct threads *threads, const struct span_ring *ring,
			   const struct span *span, const char *wanted)
{
	char *end;

	return !wanted[0] || span_is_of(threads, ring, span, wanted) ||
	       name_passes(ring, span->cause_label, wanted) ||
	       (span->pid && strtoull(wanted, &end, 10) == span->pid && !*end);
}

static bool reason_passes(const struct span_ring *ring, const struct span *span, const char *wanted)
{
	const char *label = wanted[0] ? span_ring_text(ring, span->label) ?: "" : "";
	size_t length = strlen(wanted);

	return (!strncasecmp(label, wanted, length) && (!label[length] || label[length] == ':')) ||
	       (span_has_role(ring, span, ROLES_DETAILED) &&
		!strcasecmp(span_ring_text(ring, span->name) ?: "", wanted));
}

static bool passes(struct threads *threads, const struct span_ring *ring, const struct span *span,
		   const struct parameters *filter)
{
	if (ring->kinds[span->kind].flags & SPAN_KIND_ALWAYS)
		return true;
	return (filter->min_ns == UNKNOWN || span_duration_ns(span) >= filter->min_ns) &&
	       process_passes(threads, ring, span, filter->process) &&
	       reason_passes(ring, span, filter->reason) &&
	       name_passes(ring, span->device, filter->device) &&
	       name_passes(ring, span->track, filter->track);
}

static uint64_t skip_overwritten(struct subscription *subscription)
{
	uint64_t missed = 0;

	for (size_t i = 0; i < subscription->count; i++) {
		struct cursor *cursor = &subscription->cursors[i];
		uint64_t first = MAX(cursor->next, span_ring_first(cursor->ring));

		missed += first - cursor->next;
		cursor->next = first;
	}
	return missed;
}

static uint64_t next_end_ns(const struct cursor *cursor)
{
	return span_ring_get(cursor->ring, cursor->next)->end_ns;
}

/* The one whose next span ended first; NULL if there are no more. */
static struct cursor *earliest(struct subscription *subscription)
{
	struct cursor *found = NULL;

	for (size_t i = 0; i < subscription->count; i++) {
		struct cursor *cursor = &subscription->cursors[i];

		if (cursor->next < cursor->ring->written &&
		    (!found || next_end_ns(cursor) < next_end_ns(found)))
			found = cursor;
	}
	return found;
}

static int next_batch(void *self, struct call *call)
{
	struct stream_view *view = self;
	const struct span_reader reader = { view->hub->environment.threads, call->root };
	uint64_t missed = skip_overwritten(call->state);
	struct cursor *cursor;
	size_t count = 0;

	while (count < BATCH_SPANS && (cursor = earliest(call->state))) {
		const struct span *span = span_ring_get(cursor->ring, cursor->next++);

		if (passes(view->hub->environment.threads, cursor->ring, span, call->parameters))
			span_report_fill_for(&view->spans[count++], cursor->ring, span, &reader);
	}
	view->batch =
		(struct batch){ { view->spans, count }, missed, origin_wall_offset_ns(view->hub) };
	call->reply = &view->batch;
	if (count || missed)
		return CALL_MORE;
	return call->ended ? CALL_DONE : CALL_WAIT;
}

static void follow(struct subscription *subscription, const struct hub *hub, const char *name,
		   bool history)
{
	const struct span_ring *ring = hub_spans(hub, name);
	uint64_t next;

	if (!ring)
		return;
	next = history ? span_ring_first(ring) : ring->written;
	subscription->cursors[subscription->count++] =
		(struct cursor){ ring, hub->environment.live ? next : 0 };
}

static int call_stream(void *self, struct call *call)
{
	const struct parameters *parameters = call->parameters;
	const struct hub *hub = ((const struct stream_view *)self)->hub;
	struct subscription *subscription = call->state = calloc(1, sizeof(*subscription));
	int result;

	if (!subscription)
		return call_fail(call, -ENOMEM, "the daemon is out of memory; try again");
	follow(subscription, hub, parameters->domain, parameters->history);
	for (size_t i = 0; i < hub->collector_count; i++) {
		const struct collector_ops *ops = hub->collectors[i].ops;

		if (ops->section && !strcmp(ops->section, parameters->domain))
			follow(subscription, hub, ops->name, parameters->history);
	}
	if (!subscription->count)
		return call_fail(call, -EINVAL, "domain must be hyp, " OTHER_DOMAINS);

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
