/* The numbers are those of perfetto_trace.proto, where they never change. */
#include "programs/replay/perfetto_events.h"

#include "common/text.h"

/* An event that Perfetto has no message for carries its own names. */
#define GENERIC_EVENT 327
enum { GENERIC_NAME = 1, GENERIC_FIELD };
enum { FIELD_NAME = 1, FIELD_TEXT_VALUE = 3, FIELD_SIGNED_VALUE, FIELD_UNSIGNED_VALUE };

#define FENCE "context", "driver", "seqno", "timeline"
#define OLD_JOB "entity", "fence", "hw_job_count", "id", "job_count", "name"
#define JOB "name", "job_count", "hw_job_count", "dev", "fence_context", "fence_seqno", "client_id"
#define DEPENDENCY "fence_context", "fence_seqno", "ctx", "seqno"

static const struct message {
	unsigned int id;
	const char *name;
	/* Numbered from 1. */
	const char *fields[8];
} messages[] = {
	{ 316, "fence_init", { FENCE } },
	{ 317, "fence_destroy", { FENCE } },
	{ 318, "fence_enable_signal", { FENCE } },
	{ 319, "fence_signaled", { FENCE } },
	{ 409, "drm_vblank_event", { "crtc", "high_prec", "seq", "time" } },
	{ 410, "drm_vblank_event_delivered", { "crtc", "file", "seq" } },
	{ 411, "drm_sched_job", { OLD_JOB } },
	{ 412, "drm_run_job", { OLD_JOB } },
	{ 413, "drm_sched_process_job", { "fence" } },
	{ 414, "dma_fence_init", { FENCE } },
	{ 415, "dma_fence_emit", { FENCE } },
	{ 416, "dma_fence_signaled", { FENCE } },
	{ 417, "dma_fence_wait_start", { FENCE } },
	{ 418, "dma_fence_wait_end", { FENCE } },
	{ 591, "drm_sched_job_add_dep", { DEPENDENCY } },
	{ 592, "drm_sched_job_done", { "fence_context", "fence_seqno" } },
	{ 593, "drm_sched_job_queue", { JOB } },
	{ 594, "drm_sched_job_run", { JOB } },
	{ 595, "drm_sched_job_unschedulable", { DEPENDENCY } },
};

/* Each has two numbers, as the kernel's system was renamed from hyp to hypervisor. */
static const struct {
	unsigned int ids[2];
	enum hyp_event_type type;
	const char *name;
} hyp_messages[] = {
	{ { 476, 588 }, HYP_ENTER },
	{ { 477, 584 }, HYP_EXIT },
	{ { 478, 582 }, HYP_HCALL },
	{ { 479, 583 }, HYP_SMC },
	{ { 480, 587 }, HYP_MEM_ABORT },
	{ { 578, 578 }, HYP_OTHER, "host_ffa_call" },
	{ { 580, 585 }, HYP_OTHER, "iommu_idmap" },
	{ { 581, 586 }, HYP_OTHER, "psci_mem_protect" },
	{ { 589, 589 }, HYP_OTHER, "iommu_idmap_complete" },
	{ { 590, 590 }, HYP_OTHER, "vcpu_illegal_trap" },
};

struct wire_field perfetto_payload(struct bytes event)
{
	struct wire_field field;

	while (wire_next(&event, &field))
		if (field.id != FTRACE_TIMESTAMP && field.id != FTRACE_PID &&
		    field.id != FTRACE_FLAGS)
			return field;
	return (struct wire_field){ .bytes.at = "" };
}

bool perfetto_hyp_event(const struct wire_field *payload, struct hyp_event *event)
{
	for (size_t i = 0; i < ARRAY_SIZE(hyp_messages); i++) {
		if (payload->id != hyp_messages[i].ids[0] && payload->id != hyp_messages[i].ids[1])
			continue;
		*event = (struct hyp_event){
			.type = hyp_messages[i].type,
			.name = hyp_messages[i].name,
			.name_length = hyp_messages[i].name ? strlen(hyp_messages[i].name) : 0,
			.resolution_ns = 1,
		};
		if (event->type == HYP_HCALL || event->type == HYP_SMC)
			event->value = wire_find(payload->bytes, 1).number;
		return true;
	}
	return false;
}

static void add_field(struct named_event *named, struct bytes name, struct wire_field value)
{
	if (named->count == PERFETTO_FIELDS)
		return;
	named->fields[named->count].name = name;
	named->fields[named->count++].value = value;
}

static void name_generic(struct bytes message, struct named_event *named)
{
	struct bytes name = wire_find(message, GENERIC_NAME).bytes;
	struct wire_field field;

	text_copy(named->name, sizeof(named->name), name.at, name.left);
	while (wire_next(&message, &field)) {
		struct wire_field value = wire_find(field.bytes, FIELD_TEXT_VALUE);

		value.number = wire_find(field.bytes, FIELD_SIGNED_VALUE).number |
			       wire_find(field.bytes, FIELD_UNSIGNED_VALUE).number;
		if (field.id == GENERIC_FIELD)
			add_field(named, wire_find(field.bytes, FIELD_NAME).bytes, value);
	}
}

bool perfetto_name_event(const struct wire_field *payload, struct named_event *named)
{
	const struct message *message = messages;

	named->count = 0;
	if (payload->id == GENERIC_EVENT) {
		name_generic(payload->bytes, named);
		return true;
	}
	while (message->id != payload->id)
		if (++message == messages + ARRAY_SIZE(messages))
			return false;
	TEXT_SET(named->name, message->name);
	/* A field that is left out is 0. */
	for (size_t i = 0; message->fields[i]; i++)
		add_field(named, (struct bytes){ message->fields[i], strlen(message->fields[i]) },
			  wire_find(payload->bytes, i + 1));
	return true;
}

static const struct wire_field *value_of(const struct named_event *named, const char *name)
{
	for (size_t i = 0; i < named->count; i++)
		if (named->fields[i].name.left == strlen(name) &&
		    !memcmp(named->fields[i].name.at, name, strlen(name)))
			return &named->fields[i].value;
	return NULL;
}

static bool fill_by(const struct named_event *named, const struct event_shape *shape,
		    struct trace_event *event, struct event_strings *strings)
{
	char letters[EVENT_FIELDS];
	size_t count = pattern_conversions(shape, letters);

	event->shape = shape;
	event->present = 0;
	for (size_t i = 0; i < count; i++) {
		const struct event_field *field = &shape->fields[i];
		const struct wire_field *value = field->name ? value_of(named, field->name) : NULL;

		if (!field->name)
			continue;
		/* Perfetto keeps neither the tables of names nor dynamic arrays. */
		if (!value || letters[i] == 'y' || letters[i] == 'l')
			return false;
		event_set_number(event, field->slot, value->number);
		if (letters[i] != 's')
			continue;
		text_copy(strings->slots[field->slot], EVENT_TEXT_BYTES, value->bytes.at,
			  value->bytes.left);
		event_set_text(event, field->slot, strings->slots[field->slot]);
	}
	return true;
}

bool perfetto_fill_event(const struct named_event *named, const struct event_shape *shapes,
			 struct trace_event *event, struct event_strings *strings)
{
	for (; shapes->name; shapes++)
		if (!strcmp(shapes->name, named->name) && fill_by(named, shapes, event, strings))
			return true;
	return false;
}
