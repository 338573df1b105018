/* The numbers are those of perfetto_trace.proto, where they never change. */
#include "programs/replay/perfetto_events.h"

#include "common/text.h"

/* An event that Perfetto has no message for carries its own names. */
#define GENERIC_EVENT 327
enum { GENERIC_NAME = 1, GENERIC_FIELD };
enum { FIELD_NAME = 1, FIELD_TEXT_VALUE = 3, FIELD_SIGNED_VALUE, FIELD_UNSIGNED_VALUE };

#define DESCRIPTOR_LIMIT 4096
enum { DESCRIPTOR_ID = 1, DESCRIPTOR_MESSAGE };
enum { MESSAGE_NAME = 1, MESSAGE_FIELD };
enum { MESSAGE_FIELD_NAME = 1, MESSAGE_FIELD_NUMBER = 3 };

struct descriptor {
	uint32_t id;
	char name[EVENT_NAME_BYTES];
	size_t count;
	struct {
		unsigned int number;
		char name[32];
	} fields[NAMED_FIELDS];
};

#define WAKEUP "comm", "pid", "prio", "success", "target_cpu"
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
	{ SCHED_SWITCH,
	  "sched_switch",
	  { "prev_comm", "prev_pid", "prev_prio", "prev_state", "next_comm", "next_pid",
	    "next_prio" } },
	{ 17, "sched_wakeup", { WAKEUP } },
	{ SCHED_WAKING, "sched_waking", { WAKEUP } },
	{ 114, "sched_wakeup_new", { WAKEUP } },
	{ 316, "fence_init", { FENCE } },
	{ 317, "fence_destroy", { FENCE } },
	{ 318, "fence_enable_signal", { FENCE } },
	{ 319, "fence_signaled", { FENCE } },
	/* These have arm64's fields. On x86 they come empty, so an exit has no reason. */
	{ 376, "kvm_entry", { "vcpu_pc" } },
	{ 377, "kvm_exit", { "esr_ec", "ret", "vcpu_pc" } },
	{ 384, "kvm_mmio", { "gpa", "len", "type", "val" } },
	{ 399, "kvm_userspace_exit", { "reason" } },
	{ 400, "kvm_vcpu_wakeup", { "ns", "valid", "waited" } },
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
	{ 491, "sched_migrate_task", { "comm", "pid", "prio", "orig_cpu", "dest_cpu" } },
	{ 591, "drm_sched_job_add_dep", { DEPENDENCY } },
	{ 592, "drm_sched_job_done", { "fence_context", "fence_seqno" } },
	{ 593, "drm_sched_job_queue", { JOB } },
	{ 594, "drm_sched_job_run", { JOB } },
	{ 595, "drm_sched_job_unschedulable", { DEPENDENCY } },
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

static bool is_one_of(unsigned int id, const unsigned int pair[2])
{
	return id && (id == pair[0] || id == pair[1]);
}

/* Our own exports leave out what they do not know. */
static uint64_t argument_of(struct bytes message, const struct hyp_argument *argument)
{
	struct wire_field field = wire_find(message, argument->field);

	if (!field.id)
		return UNKNOWN;
	return argument->form == ARGUMENT_SIGNED ? (uint32_t)field.number : field.number;
}

bool perfetto_hyp_event(const struct wire_field *payload, struct hyp_event *event)
{
	bool enters = is_one_of(payload->id, hyp_enter_messages);

	*event = (struct hyp_event){ .type = enters ? HYP_ENTER : HYP_EXIT, .resolution_ns = 1 };
	for (enum hyp_detail detail = DETAIL_HCALL; detail < DETAIL_PROBED; detail++) {
		const struct hyp_detail_shape *shape = &hyp_details[detail];

		if (!is_one_of(payload->id, shape->messages))
			continue;
		event->type = hyp_type_of_detail(detail);
		event->detail = detail;
		event->name = shape->event;
		event->name_length = strlen(shape->event);
		for (size_t i = 0; i < HYP_ARGUMENTS; i++)
			event->arguments[i] = argument_of(payload->bytes, &shape->arguments[i]);
		event->value = event->arguments[0];
		return true;
	}
	return enters || is_one_of(payload->id, hyp_exit_messages);
}

struct table *perfetto_descriptors_new(void)
{
	return table_new(DESCRIPTOR_LIMIT, sizeof(uint32_t), sizeof(struct descriptor));
}

void perfetto_add_descriptor(struct table *descriptors, struct bytes bytes)
{
	uint32_t id = wire_find(bytes, DESCRIPTOR_ID).number;
	struct bytes message = wire_find(bytes, DESCRIPTOR_MESSAGE).bytes;
	struct bytes name = wire_find(message, MESSAGE_NAME).bytes;
	struct descriptor *descriptor = table_get(descriptors, &id, NULL);
	struct wire_field field;

	text_copy(descriptor->name, sizeof(descriptor->name), name.at, name.left);
	descriptor->count = 0;
	while (descriptor->count < NAMED_FIELDS && wire_next(&message, &field)) {
		if (field.id != MESSAGE_FIELD)
			continue;
		name = wire_find(field.bytes, MESSAGE_FIELD_NAME).bytes;
		text_copy(descriptor->fields[descriptor->count].name,
			  sizeof(descriptor->fields[0].name), name.at, name.left);
		descriptor->fields[descriptor->count++].number =
			wire_find(field.bytes, MESSAGE_FIELD_NUMBER).number;
	}
}

static void set_value(struct named_value *value, const struct wire_field *field)
{
	value->kind = field->bytes.left ? VALUE_TEXT : VALUE_NUMBER;
	value->number = field->number;
	value->text = field->bytes;
}

static void add_absent(struct named_event *named, const char *name, size_t length)
{
	named_event_add(named, (struct named_value){ { name, length }, .text.at = "" });
}

static void name_generic(struct bytes message, struct named_event *named)
{
	struct bytes name = wire_find(message, GENERIC_NAME).bytes;
	struct wire_field field, part;

	named_event_begin(named, name.at, name.left);
	while (wire_next(&message, &field)) {
		struct named_value value = { .name.at = "", .text.at = "" };

		while (wire_next(&field.bytes, &part)) {
			if (part.id == FIELD_NAME)
				value.name = part.bytes;
			else if (part.id >= FIELD_TEXT_VALUE && part.id <= FIELD_UNSIGNED_VALUE)
				set_value(&value, &part);
		}
		if (field.id == GENERIC_FIELD)
			named_event_add(named, value);
	}
}

static void name_dense(const struct descriptor *descriptor, struct bytes message,
		       struct named_event *named)
{
	named_event_begin(named, descriptor->name, strlen(descriptor->name));
	for (size_t i = 0; i < descriptor->count; i++) {
		struct wire_field field = wire_find(message, descriptor->fields[i].number);

		add_absent(named, descriptor->fields[i].name, strlen(descriptor->fields[i].name));
		if (field.id)
			set_value(&named->fields[i], &field);
	}
}

static void name_known(const struct message *known, struct bytes message, struct named_event *named)
{
	struct wire_field field;

	named_event_begin(named, known->name, strlen(known->name));
	for (size_t i = 0; known->fields[i]; i++)
		add_absent(named, known->fields[i], strlen(known->fields[i]));
	while (wire_next(&message, &field))
		if (field.id <= named->count)
			set_value(&named->fields[field.id - 1], &field);
}

static const struct message *find_message(unsigned int id)
{
	for (size_t i = 0; i < ARRAY_SIZE(messages); i++)
		if (messages[i].id == id)
			return &messages[i];
	return NULL;
}

bool perfetto_may_name(const struct wire_field *payload)
{
	return payload->id == GENERIC_EVENT || payload->id >= PERFETTO_FIRST_DENSE ||
	       find_message(payload->id);
}

bool perfetto_name_event(const struct table *descriptors, const struct wire_field *payload,
			 struct named_event *named)
{
	const struct message *known = find_message(payload->id);
	const struct descriptor *descriptor =
		known ? NULL : table_find(descriptors, &(uint32_t){ payload->id });

	if (known)
		name_known(known, payload->bytes, named);
	else if (descriptor)
		name_dense(descriptor, payload->bytes, named);
	else if (payload->id == GENERIC_EVENT)
		name_generic(payload->bytes, named);
	return known || descriptor || payload->id == GENERIC_EVENT;
}
