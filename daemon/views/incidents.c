/* From a broken rule or a mark to an incident on disk. */
#include <errno.h>
#include <inttypes.h>
#include <sys/utsname.h>

#include "common/text.h"
#include "core/log.h"
#include "views/origin.h"
#include "views/recorder_parts.h"
#include "views/span_copy.h"
#include "views/why.h"

/* Events that came before the trigger may still be on their way to the models. */
#define SETTLE_NS (300 * NS_PER_MS)
#define POLL_NS (20 * NS_PER_MS)

struct mark_parameters {
	char note[200];
};

struct list_parameters {
	uint64_t id;
};

const struct span_kind incident_span_kind = {
	"incident",
	"An incident was saved; label is its rule, or mark. One with no id could not be saved.",
	.values = { "size_bytes", "troubles" },
	.flags = SPAN_KIND_ALWAYS,
};

static const struct field mark_rows[] = {
	FIELD(struct mark_parameters, note, TEXT, "What happened, in a few words."),
};
const struct field_table mark_parameter_fields =
	FIELD_TABLE("MarkParameters", struct mark_parameters, mark_rows);

static const struct field list_parameter_rows[] = {
	FIELD(struct list_parameters, id, NUMBER, "Only this one, with detail."),
};
const struct field_table incident_list_parameter_fields =
	FIELD_TABLE("IncidentsParameters", struct list_parameters, list_parameter_rows);

static const struct field list_rows[] = {
	FIELD(struct incident_list, incidents, LIST, "Oldest first.", .table = &incident_fields),
	FIELD(struct incident_list, used_bytes, NUMBER, "The size of their traces."),
	FIELD(struct incident_list, quota_bytes, NUMBER, "The most that they may take."),
	FIELD(struct incident_list, suppressed, NUMBER,
	      "Rules that broke too soon after another to be saved, since start."),
	FIELD(struct incident_list, failed, NUMBER,
	      "Incidents that could not be saved, since start."),
	FIELD(struct incident_list, unreadable, NUMBER,
	      "Incidents on disk that are damaged or of a later format."),
	FIELD(struct incident_list, last_failure, TEXT, "Why the last of the failed ones failed."),
};
const struct field_table incident_list_fields =
	FIELD_TABLE("IncidentList", struct incident_list, list_rows);

static bool may_trigger(const struct trigger_slot *slot, uint64_t interval_ns, uint64_t now_ns)
{
	return slot->phase == SLOT_IDLE &&
	       (!slot->last_ns || now_ns >= slot->last_ns + interval_ns);
}

static struct incident *trigger(struct recorder *recorder, enum trigger kind, uint64_t now_ns)
{
	const struct hub *hub = recorder->hub;
	struct trigger_slot *slot = &recorder->slots[kind];
	uint64_t before_ns = MIN(recorder->settings->before_ns, now_ns - hub->started_ns);
	struct utsname system;

	*slot = (struct trigger_slot){ SLOT_SETTLING, .last_ns = now_ns };
	field_clear(&incident_fields, &slot->incident);
	TEXT_SET(slot->incident.trigger, kind == TRIGGER_MARK ? "mark" : "rule");
	slot->incident.time_ns = now_ns;
	slot->incident.unix_ns = now_ns + origin_wall_offset_ns(hub);
	slot->incident.from_ns = now_ns - MIN(now_ns, before_ns);
	if (!uname(&system))
		TEXT_SET(slot->incident.kernel, system.release);
	hub->environment.wake(hub->environment.owner, SETTLE_NS);
	return &slot->incident;
}

void incidents_alarm(void *self, const struct alarm *alarm, uint64_t now_ns)
{
	struct recorder *recorder = self;
	struct incident *incident;

	if (!recorder->hub->environment.live || !recorder->settings->enabled)
		return;
	if (!may_trigger(&recorder->slots[TRIGGER_RULE], recorder->settings->rule_interval_ns,
			 now_ns)) {
		recorder->list.suppressed++;
		return;
	}
	incident = trigger(recorder, TRIGGER_RULE, now_ns);
	TEXT_SET(incident->rule, alarm->rule);
	TEXT_SET(incident->text, alarm->text);
	incident->critical = alarm->critical;
}

static const char *title_of(const struct incident *incident)
{
	return incident->rule[0] ? incident->rule : "mark";
}

static void log_saved(const struct incident *incident)
{
	char id[48], trigger_name[48], rule[96], uid[48];
	const char *const fields[] = { id, trigger_name, incident->rule[0] ? rule : uid, NULL };

	snprintf(id, sizeof(id), "HYPTRACED_INCIDENT=%" PRIu64, incident->id);
	snprintf(trigger_name, sizeof(trigger_name), "HYPTRACED_TRIGGER=%s", incident->trigger);
	snprintf(rule, sizeof(rule), "HYPTRACED_RULE=%s", incident->rule);
	snprintf(uid, sizeof(uid), "HYPTRACED_UID=%" PRIu64, incident->uid);
	log_fields(LOG_NOTICE, fields,
		   "saved incident %" PRIu64 " (%s%s%s); see `hyptracectl incidents %" PRIu64 "`",
		   incident->id, title_of(incident), incident->text[0] ? ": " : "", incident->text,
		   incident->id);
}

static void note_failure(struct recorder *recorder, int error)
{
	struct incident_list *list = &recorder->list;

	list->failed++;
	snprintf(list->last_failure, sizeof(list->last_failure),
		 "cannot save an incident in %s: %s; the older ones are kept. %s",
		 recorder->store.folder, strerror(-error),
		 error == -ENOSPC || error == -EDQUOT ? "Free some space there." :
							"Check that hyptraced may write there.");
	log_error("%s", list->last_failure);
}

static void conclude(struct recorder *recorder, struct trigger_slot *slot, int result)
{
	slot->phase = SLOT_IDLE;
	slot->result = result;
	if (result) {
		note_failure(recorder, result);
	} else {
		slot->incident = recorder->store.fresh;
		slot->incident.why = NULL;
		log_saved(&slot->incident);
	}
	*span_ring_add(recorder->spans) = (struct span){
		.start_ns = slot->incident.from_ns,
		.end_ns = slot->incident.time_ns,
		.id = result ? 0 : slot->incident.id,
		.values = { slot->incident.size_bytes, slot->incident.troubles },
		.label = span_ring_name(recorder->spans, title_of(&slot->incident)),
		.cause_label = span_ring_name(recorder->spans,
					      result ? strerror(-result) : slot->incident.text),
		.cpu = SPAN_NO_CPU,
		.flags = result ? SPAN_TROUBLE : 0,
	};
}

static char *ask_why(const struct hub *hub, uint64_t from_ns)
{
	CLEANUP(buffer_free) struct buffer why = {};

	why_write_troubles(hub_view(hub, why_view.name), from_ns, &why);
	if (!why.length || why.failed || why.length > INCIDENT_WHY_BYTES)
		return NULL;
	return strdup(buffer_string(&why));
}

static void begin_drawing(struct recorder *recorder, struct trigger_slot *slot, uint64_t now_ns)
{
	struct incident *incident = &slot->incident;
	char note[TRACK_NAME_BYTES];

	snprintf(note, sizeof(note), "%s%s%s", title_of(incident), incident->text[0] ? ": " : "",
		 incident->text);
	incident->why = ask_why(recorder->hub, incident->from_ns);
	recorder->perfetto_export = perfetto_export_new();
	perfetto_export_add_note(recorder->perfetto_export, note,
				 (struct interval){ incident->time_ns, incident->time_ns });
	recorder->copy =
		span_copy_new(recorder->history, (struct interval){ incident->from_ns, now_ns },
			      recorder->perfetto_export);
	slot->phase = SLOT_DRAWING;
}

static void save(struct recorder *recorder, struct trigger_slot *slot)
{
	struct perfetto_export *perfetto_export = TAKE_PTR(recorder->perfetto_export);

	span_copy_free(TAKE_PTR(recorder->copy));
	slot->incident.spans = perfetto_export->spans;
	slot->incident.troubles = perfetto_export->troubles;
	slot->phase = SLOT_SAVING;
	incident_store_save(&recorder->store, &slot->incident, &perfetto_export->tracks.out,
			    recorder->settings->quota_bytes);
	slot->incident.why = NULL;
	perfetto_export_free(perfetto_export);
}

static uint64_t tick_slot(struct recorder *recorder, struct trigger_slot *slot, uint64_t now_ns)
{
	if (slot->phase == SLOT_SETTLING) {
		if (now_ns < slot->last_ns + SETTLE_NS)
			return slot->last_ns + SETTLE_NS;
		if (!recorder->perfetto_export && !recorder->store.saving)
			begin_drawing(recorder, slot, now_ns);
	} else if (slot->phase == SLOT_DRAWING) {
		if (span_copy_step(recorder->copy))
			save(recorder, slot);
	} else if (slot->phase == SLOT_SAVING) {
		int result = incident_store_poll(&recorder->store);

		if (result != -EINPROGRESS)
			conclude(recorder, slot, result);
	}
	if (slot->phase == SLOT_DRAWING)
		return now_ns;
	return slot->phase == SLOT_IDLE ? NEVER : now_ns + POLL_NS;
}

uint64_t incidents_tick(struct recorder *recorder, uint64_t now_ns)
{
	uint64_t rule_ns = tick_slot(recorder, &recorder->slots[TRIGGER_RULE], now_ns);
	uint64_t mark_ns = tick_slot(recorder, &recorder->slots[TRIGGER_MARK], now_ns);

	return MIN(rule_ns, mark_ns);
}

int mark_call(void *self, struct call *call)
{
	const struct mark_parameters *parameters = call->parameters;
	struct recorder *recorder = self;
	const struct trigger_slot *slot = &recorder->slots[TRIGGER_MARK];
	uint64_t interval_ns = recorder->settings->mark_interval_ns;
	struct incident *incident;

	if (!recorder->hub->environment.live)
		return call_fail(call, -EINVAL, "a replay has no present to mark; use export");
	if (!recorder->settings->enabled)
		return call_fail(call, -EINVAL,
				 "incidents are off; set enabled = yes in [incidents]");
	if (!may_trigger(slot, interval_ns, call->now_ns))
		return call_fail(call, -EBUSY,
				 "the last mark was %llu s ago, and mark_interval allows one in "
				 "%llu s; see `hyptracectl incidents`",
				 (call->now_ns - slot->last_ns) / NS_PER_S, interval_ns / NS_PER_S);
	incident = trigger(recorder, TRIGGER_MARK, call->now_ns);
	TEXT_SET(incident->text, parameters->note);
	incident->uid = call->uid;
	return CALL_WAIT;
}

int mark_next(void *self, struct call *call)
{
	const struct recorder *recorder = self;
	const struct trigger_slot *slot = &recorder->slots[TRIGGER_MARK];

	if (slot->phase != SLOT_IDLE)
		return CALL_WAIT;
	if (slot->result)
		return call_fail(call, -EIO, "%s", recorder->list.last_failure);
	call->detail = true;
	call->reply = incident_store_find(&recorder->store, slot->incident.id) ?: &slot->incident;
	return CALL_DONE;
}

const struct incident *incidents_find(const struct recorder *recorder, uint64_t id,
				      struct call *call)
{
	const struct incident *incident = incident_store_find(&recorder->store, id);

	if (!incident)
		call_fail(call, -ENOENT,
			  "there is no incident %" PRIu64 "; see `hyptracectl incidents`", id);
	return incident;
}

int incidents_call(void *self, struct call *call)
{
	const struct list_parameters *parameters = call->parameters;
	struct recorder *recorder = self;
	struct incident_list *list = &recorder->list;

	list->incidents = (struct field_list){ recorder->store.incidents, recorder->store.count };
	call->detail = parameters->id != UNKNOWN;
	if (call->detail) {
		list->incidents =
			(struct field_list){ incidents_find(recorder, parameters->id, call), 1 };
		if (!list->incidents.items)
			return -ENOENT;
	}
	list->used_bytes = incident_store_used_bytes(&recorder->store);
	list->quota_bytes = recorder->settings->quota_bytes;
	list->unreadable = recorder->store.unreadable;
	call->reply = list;
	return CALL_DONE;
}
