#include "core/setting.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "common/quantity.h"
#include "core/memory.h"

static const struct unit plain[] = { { "", 1 }, { 0 } };
static const struct unit shares[] = { { "%", 0.01 }, { 0 } };

static const struct {
	const struct unit *units;
	const char *wanted;
} quantities[] = {
	[SETTING_NUMBER] = { plain, "a whole number" },
	[SETTING_DURATION] = { duration_units,
			       "a duration with its unit, such as 500us, 20ms or 2s" },
	[SETTING_SIZE] = { size_units, "a size with its unit, such as 255K or 8M" },
	[SETTING_SHARE] = { shares, "a share, such as 1% or 0.5%" },
};

static void format_bound(char *out, size_t size, uint64_t bound, const struct unit *units)
{
	const struct unit *best = units;

	for (; units->name; units++)
		if (bound && units->factor > best->factor && bound % (uint64_t)units->factor == 0)
			best = units;
	snprintf(out, size, "%" PRIu64 "%s", bound / (uint64_t)best->factor, best->name);
}

static int parse_amount(const struct setting *setting, const char *text, void *value, char *error,
			size_t size)
{
	const struct unit *units = quantities[setting->type].units;
	uint64_t max = setting->max ? setting->max : 1ULL << 62;
	char bounds[2][32];
	double amount;

	if (!quantity_parse(text, units, &amount) ||
	    (setting->type == SETTING_NUMBER && amount != floor(amount))) {
		snprintf(error, size, "write %s", quantities[setting->type].wanted);
		return -EINVAL;
	}
	if (setting->type == SETTING_SHARE) {
		snprintf(error, size, "write a share from 0%% to 100%%");
		if (amount > 1)
			return -EINVAL;
		*(double *)value = amount;
		return 0;
	}
	if (amount < (double)setting->min || amount > (double)max) {
		format_bound(bounds[0], sizeof(bounds[0]), setting->min, units);
		format_bound(bounds[1], sizeof(bounds[1]), max, units);
		snprintf(error, size, "write a value from %s to %s", bounds[0], bounds[1]);
		return -EINVAL;
	}
	*(uint64_t *)value = (uint64_t)llround(amount);
	return 0;
}

static int parse_any_amount(const char *text, double *value, char *error, size_t size)
{
	double amount = NAN;
	bool parsed = strcasecmp(text, "none") == 0;

	for (size_t type = SETTING_NUMBER; !parsed && type < ARRAY_SIZE(quantities); type++)
		parsed = quantity_parse(text, quantities[type].units, &amount);
	if (!parsed) {
		snprintf(error, size, "write a number such as 3, 20%%, 5ms or 32M, or none");
		return -EINVAL;
	}
	*value = amount;
	return 0;
}

static int find_word(const char *const *words, const char *text)
{
	for (int i = 0; words[i]; i++)
		if (strcasecmp(words[i], text) == 0)
			return i;
	return -EINVAL;
}

static int parse_bool(const char *text, bool *value, char *error, size_t size)
{
	static const char *const words[] = { "no",   "yes", "off", "on", "false",
					     "true", "0",   "1",   NULL };
	int index = find_word(words, text);

	if (index < 0) {
		snprintf(error, size, "write yes or no");
		return index;
	}
	*value = index % 2;
	return 0;
}

static int parse_choice(const char *const *choices, const char *text, int *value, char *error,
			size_t size)
{
	int index = find_word(choices, text);

	if (index >= 0) {
		*value = index;
		return 0;
	}
	snprintf(error, size, "write one of:");
	for (; *choices; choices++)
		snprintf(error + strlen(error), size - strlen(error), " %s", *choices);
	return index;
}

int setting_parse(const struct setting *setting, const char *text, void *values, char *error,
		  size_t error_size)
{
	void *value = (char *)values + setting->offset;

	switch (setting->type) {
	case SETTING_BOOL:
		return parse_bool(text, value, error, error_size);
	case SETTING_AMOUNT:
		return parse_any_amount(text, value, error, error_size);
	case SETTING_CHOICE:
		return parse_choice(setting->choices, text, value, error, error_size);
	case SETTING_TEXT:
		if (strlen(text) >= setting->size) {
			snprintf(error, error_size, "write at most %zu bytes", setting->size - 1);
			return -EINVAL;
		}
		/* The padding lets a reload compare two structs as bytes. */
		memset(value, 0, setting->size);
		memcpy(value, text, strlen(text));
		return 0;
	default:
		return parse_amount(setting, text, value, error, error_size);
	}
}

static bool same_key(const char *typed, const char *key)
{
	for (; *typed && *key; typed++, key++)
		if ((*typed == '-' ? '_' : tolower((unsigned char)*typed)) != *key)
			return false;
	return !*typed && !*key;
}

const struct setting *setting_find(const struct setting_table *table, const char *key)
{
	for (size_t i = 0; i < table->count; i++)
		if (same_key(key, table->settings[i].key))
			return &table->settings[i];
	return NULL;
}

void settings_set_defaults(const struct setting_table *table, void *values)
{
	for (size_t i = 0; i < table->count; i++) {
		const struct setting *setting = &table->settings[i];
		char error[128];
		int result =
			setting_parse(setting, setting->fallback, values, error, sizeof(error));

		assert(result == 0);
		(void)result;
	}
	if (table->prepare)
		table->prepare(values);
}

void *settings_new(const struct setting_table *table)
{
	void *values = memory_new(1, table->size);

	settings_set_defaults(table, values);
	return values;
}
