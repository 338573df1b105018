#include "redact.h"

#include <ctype.h>
#include <string.h>

#include "common/util.h"

/* Fewer digits are a port, an exit's class or flags. */
#define LEAST_ADDRESS_DIGITS 5
#define POINTER_DIGITS 16
#define HEX "0123456789abcdefABCDEF"

/* The length of the address at @at, or 0. "host_smc:0x84000000" is a call's number. */
static size_t address_length(const char *text, const char *at)
{
	size_t prefix = strncmp(at, "0x", 2) == 0 ? 2 : 0;
	size_t digits;

	if (at > text &&
	    (isalnum((unsigned char)at[-1]) || (at - text >= 4 && strncmp(at - 4, "smc:", 4) == 0)))
		return 0;
	digits = strspn(at + prefix, HEX);
	if (prefix)
		return digits >= LEAST_ADDRESS_DIGITS ? prefix + digits : 0;
	return digits == POINTER_DIGITS && strncmp(at, "ffff", 4) == 0 ? digits : 0;
}

/* What takes an address's place is shorter than any. */
static void redact_text(json_t *string)
{
	const char *text = json_string_value(string);
	CLEANUP(cleanup_free) char *copy = strdup(text);
	char *out = copy;

	for (const char *at = text; copy && *at;) {
		size_t length = address_length(text, at);

		out = length ? mempcpy(out, "0x...", 5) : mempcpy(out, at, 1);
		at += length ?: 1;
	}
	json_string_setn_nocheck(string, copy ?: "", out - copy);
}

static bool is_address(const char *key, const json_t *value)
{
	return strstr(key, "address") ||
	       (json_is_string(value) && (strcmp(key, "from") == 0 || strcmp(key, "to") == 0));
}

void redact_addresses(json_t *value)
{
	const char *key;
	json_t *item;
	size_t index;

	if (json_is_string(value))
		redact_text(value);
	json_array_foreach(value, index, item)
		redact_addresses(item);
	json_object_foreach(value, key, item) {
		if (is_address(key, item))
			json_object_iter_set_new(value, json_object_key_to_iter(key), json_null());
		else
			redact_addresses(item);
	}
}

/* @parent is the member that holds the object, or its list. */
static const char *kind_of_name(const char *parent, const char *key)
{
	static const struct {
		const char *parent;
		const char *word;
		const char *kind;
	} kinds[] = {
		{ "host", "name", "host" },
		{ "vms", "name", "VMs" },
		{ "cause", "name", "culprits" },
		{ "culprits", "name", "culprits" },
		{ NULL, "vm", "VMs" },
		{ NULL, "process", "processes" },
		{ NULL, "thread", "threads" },
		{ NULL, "cgroup", "cgroups" },
		{ NULL, "capture", "files" },
		{ NULL, "path", "files" },
		{ NULL, "binary", "files" },
		{ NULL, "mapping", "files" },
		{ NULL, "function", "functions" },
		{ NULL, "timeline", "timelines" },
		{ "incident", "text", "notes" },
		{ NULL, "note", "notes" },
		{ NULL, "behind", "culprits" },
	};
	const char *last_word = strrchr(key, '_') ? strrchr(key, '_') + 1 : key;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (strcmp(last_word, kinds[i].word) == 0 &&
		    (!kinds[i].parent || strcmp(parent, kinds[i].parent) == 0))
			return kinds[i].kind;
	return NULL;
}

/* @sets has an object for each kind, whose keys are the names. */
static void gather(json_t *sets, const char *parent, json_t *value)
{
	const char *key;
	json_t *item;
	size_t index;

	json_array_foreach(value, index, item)
		gather(sets, parent, item);
	json_object_foreach(value, key, item) {
		const char *kind = json_string_length(item) ? kind_of_name(parent, key) : NULL;

		if (kind && !json_object_get(sets, kind))
			json_object_set_new(sets, kind, json_object());
		if (kind)
			json_object_set(json_object_get(sets, kind), json_string_value(item), item);
		gather(sets, key, item);
	}
}

json_t *redact_list_names(json_t *value)
{
	json_auto_t *sets = json_object();
	json_t *lists = json_object(), *set, *name;
	const char *kind, *key;

	gather(sets, "", value);
	json_object_foreach(sets, kind, set) {
		json_t *list = json_array();

		json_object_foreach(set, key, name)
			json_array_append(list, name);
		json_object_set_new(lists, kind, list);
	}
	return lists;
}
