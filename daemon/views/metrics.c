#include "views/metrics.h"

#include <errno.h>

#include "core/memory.h"
#include "views/health.h"
#include "views/overview.h"
#include "views/snapshot.h"

#define PREFIX "hyptraced"
#define VM_LIMIT METRIC_SERIES_LIMIT

struct identity {
	struct origin origin;
	bool present;
};

/* What the snapshot does not hold. */
struct extras {
	struct field_list identity;
	struct field_list collectors;
	const void *health;
	uint64_t omitted;
};

struct reply {
	const char *text;
};

struct metrics_view {
	struct hub *hub;
	struct buffer text;
	struct reply reply;
};

static const struct field identity_rows[] = {
	FIELD_AS("version", struct identity, origin.daemon.version, STRING, "",
		 .flags = FIELD_LABEL),
	FIELD_AS("kernel", struct identity, origin.host.kernel, TEXT, "", .flags = FIELD_LABEL),
	FIELD_AS("boot_id", struct identity, origin.host.boot_id, TEXT, "", .flags = FIELD_LABEL),
	FIELD(struct identity, present, BOOL,
	      "Always 1; its labels name the daemon, kernel and boot.", .metric = "info"),
};
static const struct field_table identity_fields =
	FIELD_TABLE("Identity", struct identity, identity_rows);

static const struct field extra_rows[] = {
	FIELD(struct extras, identity, LIST, "", .table = &identity_fields, .metric = ""),
	FIELD(struct extras, collectors, LIST, "", .table = &collector_overview_fields,
	      .metric = "collector"),
	FIELD(struct extras, health, POINTER, "", .table = &health_fields, .metric = "health"),
	FIELD(struct extras, omitted, NUMBER,
	      "Series left out of this reply: past 512 of one metric, or with the labels of "
	      "another.",
	      .metric = "omitted_series"),
};
static const struct field_table extra_fields = FIELD_TABLE("Extras", struct extras, extra_rows);

static const struct field reply_rows[] = {
	FIELD(struct reply, text, LINES, "In Prometheus's text format, version 0.0.4."),
};
static const struct field_table reply_fields = FIELD_TABLE("Metrics", struct reply, reply_rows);

void metrics_for_each(const struct hub *hub,
		      void (*visit)(void *owner, const struct metric *metric), void *owner)
{
	prometheus_for_each(snapshot_fields(hub_view(hub, "snapshot")), PREFIX, visit, owner);
	prometheus_for_each(&extra_fields, PREFIX, visit, owner);
}

static void write_extras(struct metrics_view *view, uint64_t omitted)
{
	const void *health = health_take(hub_view(view->hub, "health"));
	const struct overview *overview = overview_take(hub_view(view->hub, "overview"));
	const struct identity identity = { overview->origin, true };
	const struct extras extras = { { &identity, 1 }, overview->collectors, health, omitted };

	prometheus_write(&view->text, &extra_fields, &extras, PREFIX);
}

static int call_metrics(void *self, struct call *call)
{
	struct metrics_view *view = self;
	const struct report_request request = { .worst = VM_LIMIT,
						.running_only = view->hub->environment.live,
						.without_exits = true,
						.any_order = true };
	struct snapshot_view *snapshot = hub_view(view->hub, "snapshot");

	buffer_reset(&view->text);
	write_extras(view, prometheus_write(&view->text, snapshot_fields(snapshot),
					    snapshot_take(snapshot, request), PREFIX));
	if (view->text.failed)
		return call_fail(call, -ENOMEM, "the daemon is out of memory; try again");
	view->reply.text = buffer_string(&view->text);
	call->reply = &view->reply;
	return CALL_DONE;
}

static const struct method methods[] = {
	{ "Metrics", "The counters, gauges and histograms that a fleet would watch.",
	  .reply = &reply_fields, .call = call_metrics },
	{ 0 },
};

static void *create(struct hub *hub, const void *settings)
{
	struct metrics_view *view = memory_new(1, sizeof(*view));

	view->hub = hub;
	return view;
}

static void destroy(void *self)
{
	struct metrics_view *view = self;

	buffer_free(&view->text);
	free(view);
}

const struct view_ops metrics_view = {
	.name = "metrics",
	.methods = methods,
	.create = create,
	.destroy = destroy,
};
