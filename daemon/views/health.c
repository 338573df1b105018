#include "views/health.h"

#include <math.h>
#include <string.h>

#include "common/text.h"
#include "core/log.h"
#include "core/memory.h"
#include "views/field_path.h"
#include "views/rule_state.h"
#include "views/snapshot.h"

/* A freeze writes no span until it is over, and the rules' windows are of 10 s. */
#define AFTERGLOW_NS (11 * NS_PER_S)

struct rule_report {
	char rule[32];
	const char *verdict;
	uint64_t status;
	const char *field;
	char item[256];
	char cause[VM_NAME_BYTES + 32];
	double value;
	double warning;
	double critical;
	bool low_is_bad;
	uint64_t since_ns;
	char text[768];
};

struct health_report {
	const char *verdict;
	uint64_t status;
	bool failing;
	const char *summary;
	struct field_list rules;
};

struct health_view {
	struct hub *hub;
	const struct rules *rules;
	struct snapshot_view *snapshot;
	uint64_t next_ns;
	uint64_t active_until_ns;
	uint64_t spans_written;
	bool judged_starting;
	struct rule_state states[RULE_LIMIT];
	struct rule_report reports[RULE_LIMIT];
	struct rule_report listed[RULE_LIMIT];
	struct health_report report;
};

struct reading {
	const struct rule *rule;
	struct rule_report *report;
	bool found;
	/* A level that the field cannot reach, or NAN. */
	double unreachable;
};

static const struct field rule_rows[] = {
	FIELD(struct rule_report, rule, TEXT, "The rule's name.", .flags = FIELD_LABEL),
	FIELD(struct rule_report, verdict, STRING, "ok, warning, critical or unknown."),
	FIELD(struct rule_report, status, NUMBER,
	      "A rule's verdict: 0 ok, 1 warning, 2 critical, 3 unknown.", .metric = "status"),
	FIELD(struct rule_report, text, TEXT, "What was found, in words."),
	FIELD(struct rule_report, field, STRING, "The snapshot field that it watches."),
	FIELD(struct rule_report, item, TEXT, "The worst item, if that field is in a list."),
	FIELD(struct rule_report, cause, TEXT,
	      "What is behind the value, where the snapshot says."),
	FIELD(struct rule_report, value, REAL, "The field's value."),
	FIELD(struct rule_report, warning, REAL, "The level of a warning."),
	FIELD(struct rule_report, critical, REAL, "The level that is critical."),
	FIELD(struct rule_report, low_is_bad, BOOL, "The levels are reached from above."),
	FIELD(struct rule_report, since_ns, NUMBER, "When it became a warning or critical."),
};
static const struct field_table rule_fields =
	FIELD_TABLE("RuleVerdict", struct rule_report, rule_rows);

static const struct field rows[] = {
	FIELD(struct health_report, verdict, STRING,
	      "The worst of the rules': critical, then warning, then unknown, then ok."),
	FIELD(struct health_report, status, NUMBER,
	      "The verdict as check exits with it: 0 ok, 1 warning, 2 critical, 3 unknown.",
	      .metric = "status"),
	FIELD(struct health_report, failing, BOOL, "It is critical, and HTTP answers 503."),
	FIELD(struct health_report, summary, STRING, "The text of the worst rule."),
	FIELD(struct health_report, rules, LIST, "Each rule that is enabled.",
	      .table = &rule_fields, .metric = "rule"),
};
const struct field_table health_fields = FIELD_TABLE("Health", struct health_report, rows);

static uint64_t nagios_status(enum verdict verdict)
{
	static const uint64_t statuses[] = {
		[VERDICT_WARNING] = 1, [VERDICT_CRITICAL] = 2, [VERDICT_UNKNOWN] = 3
	};

	return statuses[verdict];
}

/* Beside wait_share stands wait_cause, and so on. */
static const char *cause_beside(const struct field_table *table, const struct field *field,
				const void *object)
{
	char name[64];
	int length = snprintf(name, sizeof(name), "%.*s_cause", (int)strcspn(field->name, "_"),
			      field->name);
	const struct field *cause = field_find(table, name, length);

	return cause ? field_text(cause, object) : NULL;
}

static void keep_worst(void *owner, const struct field_table *table, const struct field *field,
		       const void *object, const char *item)
{
	struct reading *reading = owner;
	double worst = reading->report->value;
	double value = field_number(field, object);

	if (field->type == FIELD_TEXT || field->type == FIELD_STRING)
		value = strcmp(field_text(field, object) ?: "", reading->rule->equals) == 0;
	reading->found = true;
	if (isnan(value) && isnan(worst))
		TEXT_SET(reading->report->cause, cause_beside(table, field, object));
	if (!isnan(value) &&
	    (isnan(worst) || (reading->rule->direction ? value < worst : value > worst))) {
		reading->report->value = value;
		TEXT_SET(reading->report->item, item);
		TEXT_SET(reading->report->cause, cause_beside(table, field, object));
	}
}

/* That of the collector whose report holds the rule's field; for a section's own, the section's. */
static const struct status *status_behind(const struct health_view *view, const void *snapshot,
					  const struct rule *rule)
{
	size_t length = strcspn(rule->field, ".");
	const struct field *section =
		field_find(snapshot_fields(view->snapshot), rule->field, length);

	if (!section || !hub_find_collector(view->hub, section->name))
		return NULL;
	for (size_t i = 0; i < view->hub->collector_count; i++) {
		const struct collector *guest = &view->hub->collectors[i];

		if (strcmp(guest->ops->section ?: "", section->name) == 0 &&
		    field_path_find(guest->ops->report_fields, rule->field + length + 1))
			return guest->ops->status(guest->self);
	}
	return field_child(section, snapshot);
}

static const char *why_null(const struct health_view *view, const struct reading *reading,
			    const struct status *status)
{
	const struct hub *hub = view->hub;
	size_t length = strcspn(reading->rule->field, ".");

	if (status && status->reason[0])
		return status->reason;
	if (status && status->starting)
		return "its collector is still starting";
	if (isnan(reading->report->value) && reading->report->cause[0])
		return reading->report->cause;
	if (!reading->found)
		return "there are none";
	for (size_t i = 0; i < hub->collector_count; i++)
		if (hub->budget.cycling[i] && strlen(hub->collectors[i].ops->name) == length &&
		    strncmp(hub->collectors[i].ops->name, reading->rule->field, length) == 0)
			return "the CPU budget has paused its tracing";
	return "nothing has been seen that gives it";
}

static bool is_share(const char *name)
{
	return strstr(name, "share") || strstr(name, "coverage") || strstr(name, "duty");
}

/* As in `warning = 20` for 20%. Only a share of one CPU can pass 1. */
static void find_unreachable(struct reading *reading, const struct field *field)
{
	const struct rule *rule = reading->rule;
	bool bounded = field && (field->type == FIELD_BOOL || rule->equals[0] ||
				 (is_share(field->name) && !strstr(field->help, "of one CPU")));

	reading->unreachable = NAN;
	for (enum verdict level = VERDICT_CRITICAL; bounded && level; level--)
		if (rule_threshold(rule, level) > 1)
			reading->unreachable = rule_threshold(rule, level);
}

static void say_unreachable(struct rule_report *report, const struct rule *rule, double level)
{
	char hint[48] = "";

	if (is_share(rule->field))
		snprintf(hint, sizeof(hint), "; write %g%%", level);
	snprintf(report->text, sizeof(report->text),
		 "%s: cannot tell: [rule %s] has a level of %g, but %s is never more than 1%s",
		 rule->text[0] ? rule->text : rule->field, rule->name, level, rule->field, hint);
}

static void format_value(char *out, size_t size, const char *field, double value)
{
	const char *name = strrchr(field, '.') ?: field;

	if (strstr(name, "_ns"))
		snprintf(out, size, "%.3g %s", value / (value < 999.5e6 ? 1e6 : 1e9),
			 value < 999.5e6 ? "ms" : "s");
	else if (is_share(name))
		snprintf(out, size, "%.3g%%", value * 100);
	else
		snprintf(out, size, "%.10g", value);
}

static void put_in_words(struct rule_report *report, const struct rule *rule, enum verdict verdict,
			 const char *reason)
{
	const char *what = rule->text[0] ? rule->text : rule->field;
	char value[32], level[32];

	format_value(value, sizeof(value), rule->field, report->value);
	format_value(level, sizeof(level), rule->field, rule_threshold(rule, verdict));
	if (isnan(report->value))
		snprintf(report->text, sizeof(report->text), "%s: %s: %s", what,
			 verdict == VERDICT_OK ? "nothing to judge" : "cannot tell", reason);
	else if (rule->equals[0])
		snprintf(report->text, sizeof(report->text), "%s is %s%s%s%s", what,
			 report->value ? "" : "not ", rule->equals, report->value ? ": " : "",
			 report->value ? reason : "");
	else
		snprintf(report->text, sizeof(report->text), "%s: %s%s%s%s%s%s%s%s", what, value,
			 report->item[0] ? " on " : "", report->item,
			 verdict && report->cause[0] ? ", " : "", verdict ? report->cause : "",
			 verdict ? ", limit " : "", verdict ? level : "",
			 rule_level(rule, report->value) < verdict ? " (recovering)" : "");
}

/* Hardware that a machine lacks is healthy; a source that should speak and is blind is not. */
static bool is_blind(const struct reading *reading, const struct status *status)
{
	if (!status || !isnan(reading->report->value))
		return false;
	if (status->state == STATE_RUNNING)
		return reading->rule->needed;
	return status->state == STATE_UNAVAILABLE ||
	       (status->state == STATE_DEGRADED && reading->found);
}

static void announce(struct health_view *view, const struct rule_report *report,
		     enum verdict before, enum verdict now)
{
	char rule[64], verdict[48];
	const char *const fields[] = { rule, verdict, NULL };
	static const int priorities[] = { LOG_INFO, LOG_INFO, LOG_WARNING, LOG_ERR };

	snprintf(rule, sizeof(rule), "HYPTRACED_RULE=%s", report->rule);
	snprintf(verdict, sizeof(verdict), "HYPTRACED_VERDICT=%s", verdict_name(now));
	log_fields(priorities[now], fields, "rule %s is %s: %s", report->rule, verdict_name(now),
		   report->text);
	if (now > before && now >= VERDICT_WARNING)
		hub_raise_alarm(view->hub, &(struct alarm){ report->rule, report->text,
							    now == VERDICT_CRITICAL });
}

/* A capture has no "until now" to hold a level through, so there the value alone decides. */
static enum verdict judge(struct health_view *view, size_t index, const void *snapshot)
{
	const struct rule *rule = &view->rules->rules[index];
	const struct status *status = status_behind(view, snapshot, rule);
	struct rule_report *report = &view->reports[index];
	struct rule_state *state = &view->states[index];
	struct reading reading = { rule, report };
	enum verdict verdict;

	if (strcmp(report->rule, rule->name) != 0)
		*state = (struct rule_state){ 0 };
	*report = (struct rule_report){ .field = rule->field,
					.value = NAN,
					.warning = rule->warning,
					.critical = rule->critical,
					.low_is_bad = rule->direction };
	TEXT_SET(report->rule, rule->name);
	field_path_visit(snapshot_fields(view->snapshot), snapshot, rule->field, keep_worst,
			 &reading);
	find_unreachable(&reading, field_path_find(snapshot_fields(view->snapshot), rule->field));
	if (rule->growth && !isnan(report->value)) {
		report->value = fmax(report->value - state->counter, 0);
		state->counter += report->value;
	}

	/* Where low is bad, a level out of range would always be reached. */
	if (rule->direction && !isnan(reading.unreachable))
		state->level = VERDICT_OK;
	else if (!view->hub->environment.live)
		state->level = rule_level(rule, report->value);
	else if (rule_state_update(state, rule, report->value, view->hub->now_ns))
		view->active_until_ns = view->hub->now_ns + AFTERGLOW_NS;
	verdict = state->level;
	if (!verdict && (is_blind(&reading, status) || !isnan(reading.unreachable)))
		verdict = VERDICT_UNKNOWN;

	report->verdict = verdict_name(verdict);
	report->status = nagios_status(verdict);
	report->since_ns =
		state->level >= VERDICT_WARNING && state->since_ns ? state->since_ns : UNKNOWN;
	if (verdict == VERDICT_UNKNOWN && !isnan(reading.unreachable))
		say_unreachable(report, rule, reading.unreachable);
	else
		put_in_words(report, rule, verdict, why_null(view, &reading, status));
	return verdict;
}

static bool watches_exits(const struct rules *rules)
{
	for (size_t i = 0; i < rules->count; i++)
		if (strstr(rules->rules[i].field, ".exits"))
			return true;
	return false;
}

static bool watches_older_vm_figures(const struct rules *rules)
{
	for (const struct rule *rule = rules->rules; rule < rules->rules + rules->count; rule++)
		if ((strstr(rule->field, ".vms") || strstr(rule->field, ".vcpus")) &&
		    !strstr(rule->field, ".last_1s.") && !strstr(rule->field, ".last_10s."))
			return true;
	return false;
}

static void judge_all(struct health_view *view)
{
	const void *snapshot = snapshot_take(
		view->snapshot,
		(struct report_request){ .without_exits = !watches_exits(view->rules),
					 .recent_only = !watches_older_vm_figures(view->rules) });
	enum verdict before[RULE_LIMIT] = { 0 }, worst = VERDICT_OK;
	const char *summary = "no rule is broken";
	size_t count = 0;

	for (size_t i = 0; i < RULE_LIMIT; i++) {
		enum verdict verdict;

		if (!view->rules->enabled || !view->rules->rules[i].enabled) {
			view->states[i] = (struct rule_state){ 0 };
			continue;
		}
		before[i] = view->states[i].level;
		verdict = judge(view, i, snapshot);
		view->listed[count++] = view->reports[i];
		if (verdict > worst)
			summary = view->reports[i].text;
		worst = MAX(worst, verdict);
	}
	view->report = (struct health_report){ verdict_name(worst),
					       nagios_status(worst),
					       worst == VERDICT_CRITICAL,
					       summary,
					       { view->listed, count } };

	/* Last, because an alarm may take a snapshot of its own. */
	for (size_t i = 0; i < RULE_LIMIT && view->hub->environment.live; i++)
		if (view->states[i].level != before[i])
			announce(view, &view->reports[i], before[i], view->states[i].level);
}

static uint64_t count_spans(const struct hub *hub)
{
	uint64_t count = 0;

	for (size_t i = 0; i < hub->collector_count; i++)
		count += hub->collectors[i].ops->spans(hub->collectors[i].self)->written;
	return count;
}

/* It keeps its own time only while something happens, so an idle machine is left asleep. */
static uint64_t tick(void *self, uint64_t now_ns)
{
	struct health_view *view = self;
	uint64_t spans = count_spans(view->hub);

	if (!view->hub->environment.live)
		return NEVER;
	if (spans != view->spans_written)
		view->active_until_ns = now_ns + AFTERGLOW_NS;
	view->spans_written = spans;
	if (now_ns >= view->next_ns ||
	    (view->judged_starting && !hub_is_starting(view->hub, HUB_ALL))) {
		view->judged_starting = hub_is_starting(view->hub, HUB_ALL);
		judge_all(view);
		view->next_ns = now_ns + NS_PER_S;
	}
	return now_ns < view->active_until_ns ? view->next_ns : NEVER;
}

const void *health_take(struct health_view *view)
{
	uint64_t now_ns = view->hub->now_ns;

	if (!view->hub->environment.live) {
		judge_all(view);
	} else if (now_ns >= view->next_ns) {
		uint64_t due_ns = tick(view, now_ns);

		if (due_ns != NEVER)
			environment_wake(&view->hub->environment, NULL, due_ns - now_ns);
	}
	return &view->report;
}

static int call_health(void *self, struct call *call)
{
	call->reply = health_take(self);
	return CALL_DONE;
}

static const struct method methods[] = {
	{ "Health", "The verdict of the health rules.", .reply = &health_fields,
	  .call = call_health },
	{ 0 },
};

static void *create(struct hub *hub, const void *settings)
{
	struct health_view *view = memory_new(1, sizeof(*view));

	view->hub = hub;
	view->rules = settings;
	view->snapshot = hub_view(hub, "snapshot");
	return view;
}

const struct view_ops health_view = {
	.name = "health",
	.settings = &rules_settings,
	.methods = methods,
	.create = create,
	.destroy = free,
	.tick = tick,
};
