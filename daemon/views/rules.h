/* rules.h: the health rules as they are configured: [health] and each [rule NAME]. */
#pragma once

#include "core/collector.h"

#define RULE_LIMIT 32

struct rule {
	char name[32];
	bool enabled;
	bool needed;
	bool growth;
	char field[128];
	char equals[32];
	char text[96];
	int direction; /* 0 if high values are bad, 1 if low ones are */
	double unknown;
	double warning;
	double critical;
	double margin;
	uint64_t after_ns;
	uint64_t clear_after_ns;
};

struct rules {
	bool enabled;
	size_t count;
	struct rule rules[RULE_LIMIT];
};

extern const struct setting_table rules_settings;

/* A rule that is there unless the configuration changes it: keys and values, ended by NULL. */
struct default_rule {
	const char *name;
	const char *settings[16];
};

/* Ends with one that has no name. */
extern const struct default_rule default_rules[];

/* Logs each rule that names no figure of these collectors or has no level; then -EINVAL. */
int rules_check(const struct rules *rules, const struct collector_ops *const *collectors,
		size_t count);
