#include "views/rule_state.h"

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[] = { "ok", "unknown", "warning", "critical" };

	return names[verdict];
}

double rule_threshold(const struct rule *rule, enum verdict level)
{
	if (level == VERDICT_UNKNOWN)
		return rule->unknown;
	return level == VERDICT_CRITICAL ? rule->critical : rule->warning;
}

static bool reaches(const struct rule *rule, enum verdict level, double value, double margin)
{
	double threshold = rule_threshold(rule, level);

	return rule->direction ? value <= threshold * (1 + margin) :
				 value >= threshold * (1 - margin);
}

enum verdict rule_level(const struct rule *rule, double value)
{
	enum verdict level = VERDICT_CRITICAL;

	while (level && !reaches(rule, level, value, 0))
		level--;
	return level;
}

/* Keeps *@mark at the time from which @holds has been true. True once that is @delay_ns ago. */
static bool has_held(uint64_t *mark, bool holds, uint64_t now_ns, uint64_t delay_ns)
{
	if (!holds)
		*mark = 0;
	else if (!*mark)
		*mark = now_ns + 1;
	return holds && now_ns + 1 - *mark >= delay_ns;
}

bool rule_state_update(struct rule_state *state, const struct rule *rule, double value,
		       uint64_t now_ns)
{
	enum verdict held = VERDICT_OK;
	bool pending = false;

	for (enum verdict level = VERDICT_UNKNOWN; level <= VERDICT_CRITICAL; level++) {
		bool reached =
			reaches(rule, level, value, level <= state->level ? rule->margin : 0);

		if (has_held(&state->reached_ns[level], reached, now_ns, rule->after_ns))
			held = level;
		pending |= reached;
	}
	if (has_held(&state->lower_ns, held < state->level, now_ns, rule->clear_after_ns) ||
	    held > state->level) {
		state->level = held;
		state->since_ns = now_ns;
		state->lower_ns = 0;
	}
	return pending || state->level != VERDICT_OK;
}
