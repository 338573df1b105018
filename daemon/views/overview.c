#include "views/overview.h"

#include "core/memory.h"

struct overview_view {
	struct hub *hub;
	struct overview overview;
	struct collector_overview collectors[HUB_COLLECTOR_LIMIT];
};

static const struct field collector_rows[] = {
	FIELD(struct collector_overview, collector, STRING, "hyp, fence, etm, kvm or sched.",
	      .flags = FIELD_LABEL),
	FIELD_STATUS(struct collector_overview, status),
	FIELD(struct collector_overview, collecting, BOOL, "It is running or degraded.",
	      .metric = "collecting"),
	FIELD(struct collector_overview, unavailable, BOOL, "It should work here and does not.",
	      .metric = "unavailable"),
	FIELD_AS("sources", struct collector_overview, status.sources, LIST,
		 "What it reads, and what it cannot.", .table = &source_status_fields,
		 .metric = "source"),
};
const struct field_table collector_overview_fields =
	FIELD_TABLE("CollectorStatus", struct collector_overview, collector_rows);

static const struct field rows[] = {
	FIELD_ORIGIN(struct overview, origin),
	FIELD(struct overview, collectors, LIST, "One for each collector.",
	      .table = &collector_overview_fields, .metric = "collector"),
};
static const struct field_table overview_fields = FIELD_TABLE("Status", struct overview, rows);

const struct overview *overview_take(struct overview_view *view)
{
	const struct hub *hub = view->hub;

	origin_read(&view->overview.origin, hub);
	for (size_t i = 0; i < hub->collector_count; i++) {
		const struct collector *collector = &hub->collectors[i];
		const struct status *status = collector->ops->status(collector->self);

		view->collectors[i] = (struct collector_overview){
			.collector = collector->ops->name,
			.status = *status,
			.collecting = status_is_collecting(status),
			.unavailable = status->state == STATE_UNAVAILABLE,
		};
	}
	view->overview.collectors = (struct field_list){ view->collectors, hub->collector_count };
	return &view->overview;
}

static int call_status(void *self, struct call *call)
{
	call->reply = overview_take(self);
	return CALL_DONE;
}

static const struct method methods[] = {
	{ "Status", "Each collector's state and provider, with the reason and remedy of a fault.",
	  .reply = &overview_fields, .call = call_status },
	{ 0 },
};

static void *create(struct hub *hub, const void *settings)
{
	struct overview_view *view = memory_new(1, sizeof(*view));

	view->hub = hub;
	return view;
}

const struct view_ops overview_view = {
	.name = "overview",
	.methods = methods,
	.create = create,
	.destroy = free,
};
