/* setting.h: const tables that describe one section of the configuration. */
#pragma once

#include "common/util.h"

enum setting_type {
	SETTING_BOOL, /* bool: yes, no, on, off, true, false, 1, 0 */
	SETTING_NUMBER, /* uint64_t */
	SETTING_DURATION, /* uint64_t ns, from "100us", "2s", "1.5min" */
	SETTING_SIZE, /* uint64_t bytes, from "255K", "8MiB" */
	SETTING_SHARE, /* double, 0 to 1 for "0%" to "100%" */
	SETTING_CHOICE, /* int, an index into .choices */
	SETTING_TEXT, /* char[] */
	SETTING_AMOUNT, /* double, from a number, share, duration or size; NAN for "none" */
};

struct setting {
	const char *key;
	const char *fallback; /* the default, as a user would write it */
	const char *help;
	const char *const *choices; /* ends with NULL */
	uint64_t min; /* both bounds are in the stored unit; no .max is no bound */
	uint64_t max;
	size_t offset;
	size_t size;
	enum setting_type type;
};

struct setting_table {
	const char *section;
	const char *help;
	size_t size;
	const struct setting *settings;
	size_t count;
	/* Optional: sections of the form [KIND NAME], whose values lie inside this one's. */
	const struct setting_table *named;
	/* The values of the section @name, made if it is new; NULL if there is no room. */
	void *(*find_named)(void *values, const char *name);
	/* Optional: sets the defaults that no single key gives. */
	void (*prepare)(void *values);
};

/* SETTING(struct x, "stuck_after", stuck_ns, DURATION, "2s", "Help.", .min = 1) */
#define SETTING(parent, name, member, kind, default_text, ...)                           \
	{                                                                                \
		.key = name, .type = SETTING_##kind, .offset = offsetof(parent, member), \
		.size = sizeof(((parent *)0)->member), .fallback = default_text,         \
		.help = __VA_ARGS__                                                      \
	}

#define SETTING_TABLE(section, parent, array, help, ...)                             \
	{                                                                            \
		section, help, sizeof(parent), array, ARRAY_SIZE(array), __VA_ARGS__ \
	}

/* A struct with every default set; release it with free(). */
void *settings_new(const struct setting_table *table);

void settings_set_defaults(const struct setting_table *table, void *values);

/* Letter case does not matter, and "-" is "_". NULL if there is no such key. */
const struct setting *setting_find(const struct setting_table *table, const char *key);

/* On -EINVAL, @values is unchanged and @error says what is wanted. */
int setting_parse(const struct setting *setting, const char *text, void *values, char *error,
		  size_t error_size);
