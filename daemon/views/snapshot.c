#include "views/snapshot.h"

#include <assert.h>
#include <string.h>

#include "core/memory.h"
#include "views/origin.h"

#define SECTION_FIELD_LIMIT 48

struct snapshot {
	struct origin origin;
	const void *reports[HUB_COLLECTOR_LIMIT];
};

static const struct field fixed_fields[] = { FIELD_ORIGIN(struct snapshot, origin) };

/* A section that holds a second collector's report too, behind the first's. */
struct joined {
	const struct collector *guest;
	struct field fields[SECTION_FIELD_LIMIT];
	struct field_table table;
	char *both;
};

struct snapshot_view {
	struct hub *hub;
	struct snapshot snapshot;
	struct joined joined[HUB_COLLECTOR_LIMIT];
	struct field fields[ARRAY_SIZE(fixed_fields) + HUB_COLLECTOR_LIMIT];
	struct field_table table;
};

const struct field_table *snapshot_fields(const struct snapshot_view *view)
{
	return &view->table;
}

static bool has_section(const struct collector_ops *ops)
{
	return ops->report_fields && !ops->section;
}

/* Every section's report begins with its status. */
static const void *report_section(const struct collector *collector, struct joined *joined,
				  const struct report_request *request)
{
	const void *report = collector->ops->report(collector->self, request);
	const struct collector *guest = joined->guest;
	size_t size = collector->ops->report_fields->size;

	if (!guest)
		return report;
	memcpy(joined->both, report, size);
	memcpy(joined->both + size, guest->ops->report(guest->self, request),
	       guest->ops->report_fields->size);
	status_combine((struct status *)joined->both, guest->ops->status(guest->self));
	return joined->both;
}

const void *snapshot_take(struct snapshot_view *view, struct report_request request)
{
	struct hub *hub = view->hub;

	request.now_ns = hub->now_ns;
	hub_catch_up(hub);
	origin_read(&view->snapshot.origin, hub);
	for (size_t i = 0; i < hub->collector_count; i++)
		if (has_section(hub->collectors[i].ops))
			view->snapshot.reports[i] =
				report_section(&hub->collectors[i], &view->joined[i], &request);
	return &view->snapshot;
}

struct parameters {
	bool detail;
	char vm[4096];
	uint64_t worst;
};

static const struct field parameter_rows[] = {
	FIELD(struct parameters, detail, BOOL, "Add the fields that are marked as detail."),
	FIELD(struct parameters, vm, TEXT, "List only this VM: its name, pid or a vCPU's thread."),
	FIELD(struct parameters, worst, NUMBER,
	      "List only this many VMs: those that lost most time in the last minute, or in the "
	      "capture."),
};
static const struct field_table parameter_fields =
	FIELD_TABLE("SnapshotParameters", struct parameters, parameter_rows);

/* Each paged list goes on from where the first page ended. */
struct paging {
	struct vm_page first, next;
	size_t list;
};

static struct report_request request_of(const struct call *call, struct vm_page *page)
{
	const struct parameters *parameters = call->parameters;
	size_t worst = parameters->worst == UNKNOWN ? 0 : parameters->worst;

	return (struct report_request){ .detail = parameters->detail,
					.root = call->root,
					.vm = parameters->vm[0] ? parameters->vm : NULL,
					.worst = worst,
					.page = worst ? NULL : page };
}

static int call_snapshot(void *self, struct call *call)
{
	struct paging *paging = call->state = calloc(1, sizeof(*paging));
	const struct report_request request = request_of(call, paging ? &paging->first : NULL);

	call->detail = request.detail;
	call->reply = snapshot_take(self, request);
	call->paged = paging && paging->first.after;
	if (call->paged)
		paging->next = paging->first;
	return CALL_DONE;
}

static const struct field *find_paged(const struct field_table *table, size_t list)
{
	const struct field *field = table->fields;

	while (!(field->flags & FIELD_PAGED) || list--)
		field++;
	return field;
}

static struct field_list next_page(void *self, struct call *call, size_t list,
				   const struct field_table **table)
{
	const struct hub *hub = ((const struct snapshot_view *)self)->hub;
	const struct collector *kvm = hub_find_collector(hub, "kvm");
	const struct field *field = find_paged(kvm->ops->report_fields, list);
	struct paging *paging = call->state;
	struct report_request request = request_of(call, &paging->next);

	if (list != paging->list)
		*paging = (struct paging){ paging->first, paging->first, list };
	if (!paging->next.after)
		return (struct field_list){ 0 };
	request.now_ns = hub->now_ns;
	*table = field->table;
	return *(const struct field_list *)field_value(field,
						       kvm->ops->report(kvm->self, &request));
}

static void close_snapshot(void *self, struct call *call)
{
	free(call->state);
}

static const struct field_table *describe(void *self)
{
	return snapshot_fields(self);
}

static const struct method methods[] = {
	{ "Snapshot", "Every figure of every collector, as of now.", &parameter_fields,
	  .describe = describe, .call = call_snapshot, .page = next_page, .close = close_snapshot },
	{ 0 },
};

static const struct field_table *join(struct joined *joined, const struct hub *hub,
				      const struct collector_ops *ops)
{
	const struct field_table *own = ops->report_fields, *more;

	for (size_t i = 0; i < hub->collector_count; i++)
		if (strcmp(hub->collectors[i].ops->section ?: "", ops->name) == 0)
			joined->guest = &hub->collectors[i];
	if (!joined->guest)
		return own;
	more = joined->guest->ops->report_fields;
	joined->table = (struct field_table){ own->name, own->size + more->size, joined->fields,
					      own->count + more->count };
	assert(joined->table.count <= SECTION_FIELD_LIMIT);
	for (size_t i = 0; i < joined->table.count; i++) {
		joined->fields[i] = i < own->count ? own->fields[i] : more->fields[i - own->count];
		joined->fields[i].offset += i < own->count ? 0 : own->size;
	}
	joined->both = memory_new(1, joined->table.size);
	return &joined->table;
}

static void destroy(void *self)
{
	struct snapshot_view *view = self;

	for (size_t i = 0; i < HUB_COLLECTOR_LIMIT; i++)
		free(view->joined[i].both);
	free(view);
}

static void *create(struct hub *hub, const void *settings)
{
	struct snapshot_view *view = memory_new(1, sizeof(*view));
	size_t count = 0;

	for (; count < ARRAY_SIZE(fixed_fields); count++)
		view->fields[count] = fixed_fields[count];
	for (size_t i = 0; i < hub->collector_count; i++) {
		const struct collector_ops *ops = hub->collectors[i].ops;

		if (!has_section(ops))
			continue;
		view->fields[count++] = (struct field){
			.name = ops->name,
			.help = "That collector's state and figures.",
			.metric = ops->name,
			.type = FIELD_POINTER,
			.table = join(&view->joined[i], hub, ops),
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
	.destroy = destroy,
};
