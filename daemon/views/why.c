#include "views/why.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>

#include "core/json.h"
#include "core/memory.h"
#include "views/origin.h"
#include "views/why_parts.h"

#define RECENT_NS (60 * NS_PER_S)
/* Every VM stalls for less all the time, which explains no incident. */
#define NOTABLE_STALL_NS NS_PER_MS

struct why_view {
	struct hub *hub;
	struct why why;
	/* The fields of an explanation, then own_rows. */
	struct field_table reply_fields;
	struct field reply_rows[];
};

static const struct field request_rows[] = {
	FIELD(struct why_request, frame, NUMBER,
	      "A frame's vblank_seq. With no frame, fence or VM: the last late frame."),
	FIELD(struct why_request, crtc, NUMBER, "Only frames of this CRTC."),
	FIELD(struct why_request, device, TEXT, "Only frames of this device."),
	FIELD(struct why_request, process, TEXT,
	      "Only trouble that this process, by name or number, had a part in."),
	FIELD(struct why_request, fence, TEXT, "A fence or job, as CONTEXT:SEQNO."),
	FIELD(struct why_request, vm, TEXT, "A VM's name or pid, or a vCPU's thread."),
};
static const struct field_table request_fields =
	FIELD_TABLE("WhyRequest", struct why_request, request_rows);

static const struct field evidence_rows[] = {
	FIELD(struct evidence, topic, STRING,
	      "seen, inferred, incomplete or overlapped; of a VM also, now and worst."),
	FIELD(struct evidence, text, TEXT, "A sentence or two, to follow the topic and a colon."),
};
static const struct field_table evidence_fields =
	FIELD_TABLE("Evidence", struct evidence, evidence_rows);

#define STALL_FIELDS                                                                              \
	FIELD(struct why, stall_ns, NUMBER, "Its length; for an exit, without halts and waits."), \
		FIELD(struct why, stalls, NUMBER,                                                 \
		      "How many it was chosen from. Live, of the last minute."),                  \
		FIELD(struct why, wall_offset_ns, NUMBER, "Add this to a time for Unix time.")

static const struct field loss_rows[] = {
	FIELD(struct loss, cause, OBJECT, "What took it.", .table = &cause_fields),
	FIELD_AS("text", struct loss, words, TEXT, "That, in words."),
	FIELD(struct loss, cgroup, TEXT, "The cgroup of whoever took it."),
	FIELD(struct loss, lost_ns, NUMBER, "How much, over all the VM's vCPUs."),
	FIELD(struct loss, share, REAL, "That, as a share of their time."),
};
static const struct field_table loss_fields = FIELD_TABLE("VmLoss", struct loss, loss_rows);

static const struct field own_rows[] = {
	FIELD(struct why, lost_ns, NUMBER, "Of a VM: as in the snapshot, from start_ns to end_ns."),
	FIELD(struct why, lost_share, REAL, "That, as a share of its vCPUs' time."),
	FIELD(struct why, losses, LIST,
	      "Where its time went, with pauses and exits, the most first.", .table = &loss_fields),
	FIELD(struct why, remedy, TEXT, "What would help."),
	FIELD(struct why, evidence, LIST, "What the verdict rests on, and what else went on.",
	      .table = &evidence_fields),
	FIELD(struct why, overlapped, OBJECT, "What else went on, in figures.",
	      .table = &overlap_fields),
	FIELD(struct why, span, POINTER, "Of a VM: its worst stall.", .table = &span_report_fields),
	STALL_FIELDS,
	FIELD(struct why, stay, POINTER, "Of a stay, which is its span: what surrounded it.",
	      .table = &stay_account_fields),
};

static const struct field stall_request_rows[] = {
	FIELD(struct why_request, vm, TEXT, "The VM's name, or the number of a vCPU's thread."),
};
static const struct field_table stall_request_fields =
	FIELD_TABLE("StallParameters", struct why_request, stall_request_rows);

static const struct field stall_rows[] = {
	FIELD_AS("span", struct why, span_item, OBJECT, "A long_wait, a long_exit or a stay.",
		 .table = &span_report_fields),
	STALL_FIELDS,
};
static const struct field_table stall_fields = FIELD_TABLE("Stall", struct why, stall_rows);

void why_say(char *text, size_t size, const char *format, ...)
{
	size_t used = strlen(text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text + used, size - used, format, arguments);
	va_end(arguments);
}

struct evidence *why_add_evidence(struct why *why, const char *topic)
{
	struct evidence *evidence = &why->evidence_items[why->evidence.count++];

	evidence->topic = topic;
	return evidence;
}

static struct why *begin(struct why_view *view)
{
	struct why *why = &view->why;

	hub_catch_up(view->hub);
	memset(why, 0, sizeof(*why));
	field_clear(&explanation_fields, &why->explanation);
	why->evidence.items = why->evidence_items;
	why->stall_ns = why->stalls = why->lost_ns = UNKNOWN;
	why->lost_share = NAN;
	why->wall_offset_ns = origin_wall_offset_ns(view->hub);
	return why;
}

static void add_overlap(struct why_view *view)
{
	if (view->why.loss.pid && !view->why.span) {
		field_clear(&overlap_fields, &view->why.overlapped);
		return;
	}
	overlap_find(&view->why.overlapped, view->hub);
	overlap_say(&view->why.overlapped, why_add_evidence(&view->why, "overlapped"));
}

static int call_vm(void *self, struct call *call)
{
	const struct why_request *asked = call->parameters;
	struct why_view *view = self;
	uint64_t back_ns = view->hub->environment.live ? RECENT_NS : NEVER;

	if (!asked->vm[0])
		return call_fail(call, -EINVAL,
				 "name a VM; `hyptracectl snapshot --hyp` lists them");
	call->reply = &view->why;
	return why_vm(view->hub, call, call->now_ns - MIN(call->now_ns, back_ns), begin(view));
}

static int call_stall(void *self, struct call *call)
{
	int result = call_vm(self, call);

	if (result == CALL_DONE && !((struct why_view *)self)->why.span)
		return call_fail(call, -ENOENT, "no stall of that VM is in memory; ask Why");
	return result;
}

static int call_why(void *self, struct call *call)
{
	const struct why_request *asked = call->parameters;
	struct why_view *view = self;
	int result;

	if (asked->vm[0] && (asked->frame != UNKNOWN || asked->crtc != UNKNOWN ||
			     asked->device[0] || asked->fence[0]))
		return call_fail(call, -EINVAL, "vm takes no frame, fence, CRTC or device");
	call->reply = &view->why;
	result = asked->vm[0] ? call_vm(view, call) : why_frame(view->hub, call, begin(view));
	if (result == CALL_DONE)
		add_overlap(view);
	return result;
}

static int call_stay(void *self, struct call *call)
{
	struct why_view *view = self;
	int result = why_stay_search(view->hub, call);

	call->reply = &view->why;
	return result == CALL_DONE ? why_stay(view->hub, call, begin(view)) : result;
}

static void close_stay(void *self, struct call *call)
{
	free(call->state);
}

static int call_overlap(void *self, struct call *call)
{
	struct why_view *view = self;

	return overlap_answer(&begin(view)->overlapped, view->hub, call);
}

static void write_subject(struct why_view *view, const char *subject, struct buffer *out)
{
	add_overlap(view);
	buffer_printf(out, "%c\"%s\":", out->length ? ',' : '{', subject);
	json_write(out, &view->reply_fields, &view->why, 0);
}

void why_write_troubles(void *self, uint64_t from_ns, struct buffer *out)
{
	const struct why_request any = { .frame = UNKNOWN, .crtc = UNKNOWN };
	struct why_view *view = self;
	struct call call = { .parameters = &any, .now_ns = view->hub->now_ns };

	if (why_frame(view->hub, &call, begin(view)) == CALL_DONE &&
	    view->why.explanation.end_ns >= from_ns)
		write_subject(view, view->why.explanation.fence[0] ? "fence" : "frame", out);
	if (why_vm(view->hub, &call, from_ns, begin(view)) == CALL_DONE &&
	    (view->why.loss.pid || view->why.stall_ns >= NOTABLE_STALL_NS))
		write_subject(view, "vm", out);
	if (out->length)
		buffer_add_char(out, '}');
}

static const struct field_table *describe_why(void *self)
{
	return &((const struct why_view *)self)->reply_fields;
}

static const struct method methods[] = {
	{ "Why", "Explains the last late frame, a given frame, a fence or a VM's lost time.",
	  &request_fields, .describe = describe_why, .call = call_why },
	{ "WhyStay", "Explains the longest stay in the hypervisor, of all or of a time.",
	  &stay_request_fields, .describe = describe_why, .flags = METHOD_FOLLOWS,
	  .call = call_stay, .next = call_stay, .close = close_stay },
	{ "Overlap", "The hypervisor stays and waits for a CPU that overlapped a time.",
	  &overlap_parameter_fields, &overlap_fields, .call = call_overlap },
	{ "Stall", "A VM's worst stall among those still in memory. Why says more.",
	  &stall_request_fields, &stall_fields, .call = call_stall },
	{ 0 },
};

static void *create(struct hub *hub, const void *settings)
{
	size_t shared = explanation_fields.count, count = shared + ARRAY_SIZE(own_rows);
	struct why_view *view = memory_new(1, sizeof(*view) + count * sizeof(struct field));

	view->hub = hub;
	memcpy(view->reply_rows, explanation_fields.fields, shared * sizeof(struct field));
	memcpy(view->reply_rows + shared, own_rows, sizeof(own_rows));
	view->reply_fields =
		(struct field_table){ "Why", sizeof(struct why), view->reply_rows, count };
	return view;
}

const struct view_ops why_view = {
	.name = "why",
	.methods = methods,
	.create = create,
	.destroy = free,
};
