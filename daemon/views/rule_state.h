/* rule_state.h: one rule's verdict over time, with its hysteresis. It is pure. */
#pragma once

#include "views/rules.h"

/* In rising order of concern. */
enum verdict { VERDICT_OK, VERDICT_UNKNOWN, VERDICT_WARNING, VERDICT_CRITICAL, VERDICT_COUNT };

/* Starts zeroed, and healthy. */
struct rule_state {
	enum verdict level;
	uint64_t since_ns;
	/* Since when each level has been reached without a break, plus 1; 0 if it is not. */
	uint64_t reached_ns[VERDICT_COUNT];
	/* The same for the value having been below the present level. */
	uint64_t lower_ns;
	/* Of a rule that watches growth. */
	double counter;
};

/* NAN if @rule has no such level. */
double rule_threshold(const struct rule *rule, enum verdict level);

/* The level of @value alone, with no delay or margin. NAN reaches none. */
enum verdict rule_level(const struct rule *rule, double value);

/* True while time alone could change the level. */
bool rule_state_update(struct rule_state *state, const struct rule *rule, double value,
		       uint64_t now_ns);

const char *verdict_name(enum verdict verdict);
