#include "views/snapshot.h"

#include "core/memory.h"
#include "views/origin.h"

struct snapshot {
	struct origin origin;
	const void *reports[HUB_COLLECTOR_LIMIT];
};

static const struct field fixed_fields[] = { FIELD_ORIGIN(struct snapshot, origin) };

struct snapshot_view {
	struct hub *hub;
	struct snapshot snapshot;
	struct field fields[ARRAY_SIZE(fixed_fields) + HUB_COLLECTOR_LIMIT];
	struct field_table table;
};

const struct field_table *snapshot_fields(const struct snapshot_view *view)
{
	return &view->table;
}

const void *snapshot_take(struct snapshot_view *view, bool detail, bool root)
{
	const struct hub *hub = view->hub;
	struct report_request request = { .now_ns = hub->now_ns, .detail = detail, .root = root };

	origin_read(&view->snapshot.origin, hub);
	for (size_t i = 0; i < hub->collector_count; i++)
		view->snapshot.reports[i] =
			hub->collectors[i].ops->report(hub->collectors[i].self, &request);
	return &view->snapshot;
}

struct parameters {
	bool detail;
};

static const struct field parameter_rows[] = {
	FIELD(struct parameters, detail, BOOL, "Add the fields that are marked as detail."),
};
static const struct field_table parameter_fields =
	FIELD_TABLE("SnapshotParameters", struct parameters, parameter_rows);

static int call_snapshot(void *self, struct call *call)
{
	const struct parameters *parameters = call->parameters;

	call->detail = parameters->detail;
	call->reply = snapshot_take(self, parameters->detail, call->root);
	return CALL_DONE;
}

static const struct field_table *describe(void *self)
{
	return snapshot_fields(self);
}

static const struct method methods[] = {
	{ "Snapshot", "Every figure of every collector, as of now.", &parameter_fields,
	  .describe = describe, .call = call_snapshot },
	{ 0 },
};

static void *create(struct hub *hub, const void *settings)
{
	struct snapshot_view *view = memory_new(1, sizeof(*view));
	size_t count = 0;

	for (; count < ARRAY_SIZE(fixed_fields); count++)
		view->fields[count] = fixed_fields[count];
	for (size_t i = 0; i < hub->collector_count; i++) {
		const struct collector_ops *ops = hub->collectors[i].ops;

		view->fields[count++] = (struct field){
			.name = ops->name,
			.help = "That collector's state and figures.",
			.metric = ops->name,
			.type = FIELD_POINTER,
			.table = ops->report_fields,
			.offset = offsetof(struct snapshot, reports) + i * sizeof(void *),
			.size = sizeof(void *),
		};
	}
	view->hub = hub;
	view->table =
		(struct field_table){ "Snapshot", sizeof(struct snapshot), view->fields, count };
	return view;
}

const struct view_ops snapshot_view = {
	.name = "snapshot",
	.methods = methods,
	.create = create,
	.destroy = free,
};
