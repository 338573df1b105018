#include "views/rules.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#include "common/text.h"
#include "core/log.h"
#include "views/field_path.h"
#include "views/origin.h"

/* clang-format off */
const struct default_rule default_rules[] = {
	{ "hyp_share", { "field", "hyp.last_10s.hyp_share", "text", "share of time in the hypervisor",
		"warning", "20%", "critical", "50%", "after", "10s" } },
	{ "long_stay", { "field", "hyp.last_10s.max_stay_ns", "text", "longest stay in the hypervisor",
		"warning", "10ms", "critical", "100ms" } },
	{ "vcpu_starved", { "field", "hyp.vcpus[].last_10s.wait_share",
		"text", "share of time that a vCPU waited for a CPU",
		"warning", "25%", "critical", "60%", "after", "10s" } },
	{ "vcpu_blocked", { "field", "hyp.vcpus[].last_10s.blocked_share",
		"text", "share of time that a vCPU could not run",
		"warning", "25%", "critical", "60%", "after", "10s" } },
	{ "vm_disk_wait", { "field", "hyp.vms[].whole.last_10s.disk_wait_share",
		"text", "share of time that a VM was halted while its VMM waited for disk I/O",
		"warning", "75%", "after", "30s" } },
	{ "stuck_fence", { "field", "fence.hung", "text", "stuck fences and jobs",
		"critical", "1", "needed", "yes", "clear_after", "2s" } },
	{ "long_job", { "field", "fence.long_jobs",
		"text", "jobs that run long with no known timeout, and what waits for them",
		"warning", "1", "clear_after", "2s" } },
	{ "stuck_flip", { "field", "fence.total.stuck_flips", "text", "commits that never flipped",
		"critical", "1", "clear_after", "2s" } },
	{ "missed_frames", { "field", "fence.last_10s.seen_late_frames", "text", "late frames in 10 s",
		"warning", "10", "critical", "100" } },
	{ "freeze", { "field", "fence.freeze_ns", "text", "longest freeze in 10 s",
		"warning", "500ms", "critical", "5s" } },
	{ "unjudged_fences", { "field", "fence.in_doubt",
		"text", "fences and flips that may be stuck, as their start or end was not seen",
		"unknown", "1", "clear_after", "0" } },
	{ "untracked_vcpus", { "field", "hyp.kvm.untracked_exits", "growth", "yes",
		"text", "exits of vCPUs that no rule sees; raise vcpu_limit in [hyp]",
		"unknown", "1" } },
	{ "hyp_lost", { "field", "hyp.last_10s.lost_events", "text", "hypervisor events lost in 10 s",
		"warning", "1", "after", "20s" } },
	{ "fence_lost", { "field", "fence.last_10s.lost_events", "text", "fence events lost in 10 s",
		"warning", "1", "after", "20s" } },
	{ "hyp_down", { "field", "hyp.state", "equals", "unavailable", "text", "the hyp collector",
		"critical", "1", "after", "30s", "clear_after", "0" } },
	{ "fence_down", { "field", "fence.state", "equals", "unavailable", "text", "the fence collector",
		"critical", "1", "after", "30s", "clear_after", "0" } },
	{ "etm_down", { "field", "etm.state", "equals", "unavailable", "text", "the etm collector",
		"critical", "1", "after", "30s", "clear_after", "0" } },
	{ 0 },
};
/* clang-format on */

static const struct setting rule_rows[] = {
	SETTING(struct rule, "enabled", enabled, BOOL, "yes", "With no, the rule is passed over."),
	SETTING(struct rule, "field", field, TEXT, "",
		"The snapshot field to watch, such as hyp.last_10s.hyp_share. Through a list, as "
		"in hyp.cpus[].last_10s.hyp_share, the worst item counts."),
	SETTING(struct rule, "equals", equals, TEXT, "",
		"For a field that is text: its value is 1 if it is this, else 0."),
	SETTING(struct rule, "growth", growth, BOOL, "no",
		"For a counter: its value is what it has grown by since it was last judged."),
	SETTING(struct rule, "unknown", unknown, AMOUNT, "none",
		"From this value on, the rule is unknown."),
	SETTING(struct rule, "warning", warning, AMOUNT, "none",
		"From this value on, it is a warning."),
	SETTING(struct rule, "critical", critical, AMOUNT, "none",
		"From this value on, it is critical."),
	SETTING(struct rule, "bad_when", direction, CHOICE, "high",
		"With low, the levels are reached from above.",
		.choices = (const char *const[]){ "high", "low", NULL }),
	SETTING(struct rule, "after", after_ns, DURATION, "0",
		"How long a level must be held before the rule breaks.", .max = 86400 * NS_PER_S),
	SETTING(struct rule, "margin", margin, SHARE, "20%",
		"How far back from a level the value must go for the rule to recover."),
	SETTING(struct rule, "clear_after", clear_after_ns, DURATION, "10s",
		"How long it must stay there.", .max = 86400 * NS_PER_S),
	SETTING(struct rule, "needed", needed, BOOL, "no",
		"A null field makes the rule unknown if its collector is degraded or unavailable; "
		"with yes, also if it is running."),
	SETTING(struct rule, "text", text, TEXT, "", "What to call the field in messages."),
};
static const struct setting_table rule_settings =
	SETTING_TABLE("rule", struct rule, rule_rows,
		      "One health rule; 32 at most, named with up to 31 letters, digits and "
		      "underscores. The name of a default rule changes that rule.");

static void *find_rule(void *values, const char *typed)
{
	struct rules *rules = values;
	char name[sizeof(rules->rules[0].name)] = "";
	struct rule *rule = rules->rules;

	for (size_t i = 0; typed[i]; i++) {
		if (i == sizeof(name) - 1 ||
		    !(isalnum((unsigned char)typed[i]) || strchr("_-", typed[i])))
			return NULL;
		name[i] = (char)(typed[i] == '-' ? '_' : tolower((unsigned char)typed[i]));
	}
	for (; rule < rules->rules + rules->count; rule++)
		if (strcmp(rule->name, name) == 0)
			return rule;
	if (rules->count == RULE_LIMIT)
		return NULL;
	rules->count++;
	settings_set_defaults(&rule_settings, rule);
	TEXT_SET(rule->name, name);
	return rule;
}

static void add_default_rules(void *rules)
{
	for (const struct default_rule *given = default_rules; given->name; given++) {
		struct rule *rule = find_rule(rules, given->name);

		for (const char *const *pair = given->settings; *pair; pair += 2) {
			char error[128];
			int result = setting_parse(setting_find(&rule_settings, pair[0]), pair[1],
						   rule, error, sizeof(error));

			assert(result == 0);
			(void)result;
		}
	}
}

static const struct setting health_rows[] = {
	SETTING(struct rules, "enabled", enabled, BOOL, "yes", "With no, no rule is judged."),
};
const struct setting_table rules_settings = SETTING_TABLE(
	"health", struct rules, health_rows, "The rules behind check, /health and incidents.",
	.named = &rule_settings, .find_named = find_rule, .prepare = add_default_rules);

static const struct field *find_field(const char *path,
				      const struct collector_ops *const *collectors, size_t count)
{
	size_t length = strcspn(path, ".");

	if (strncmp(path, "daemon.", strlen("daemon.")) == 0)
		return field_path_find(&daemon_fields, path + length + 1);
	for (size_t i = 0; i < count && path[length]; i++) {
		const char *section = collectors[i]->section ?: collectors[i]->name;
		const struct field *field =
			field_path_find(collectors[i]->report_fields, path + length + 1);

		if (field && strlen(section) == length && memcmp(path, section, length) == 0)
			return field;
	}
	return NULL;
}

static const char *find_fault(const struct rule *rule, const struct field *field)
{
	if (!rule->field[0])
		return "there is no built-in rule of that name, and a new one needs `field =`";
	if (!field || field->flags & (FIELD_ROOT_ONLY | FIELD_DETAIL))
		return "its field is not in the default snapshot; hyptraced-fields(7) lists them";
	if (field->type == FIELD_TEXT || field->type == FIELD_STRING) {
		if (!rule->equals[0])
			return "its field is text, so say with `equals` which value is bad";
	} else if (field->type != FIELD_NUMBER && field->type != FIELD_REAL &&
		   field->type != FIELD_BOOL) {
		return "its field is no number; name one inside it";
	}
	return isnan(rule->unknown) && isnan(rule->warning) && isnan(rule->critical) ?
		       "it needs `warning` or `critical`" :
		       NULL;
}

int rules_check(const struct rules *rules, const struct collector_ops *const *collectors,
		size_t count)
{
	int result = 0;

	for (const struct rule *rule = rules->rules; rule < rules->rules + rules->count; rule++) {
		const char *fault = find_fault(rule, find_field(rule->field, collectors, count));

		if (rule->enabled && fault) {
			log_error("[rule %s], field \"%s\": %s", rule->name, rule->field, fault);
			result = -EINVAL;
		}
	}
	return result;
}
