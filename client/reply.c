#include "reply.h"

#include <math.h>
#include <string.h>

#include "verb.h"

json_t *reply_get(const json_t *object, const char *path)
{
	size_t length = strcspn(path, ".");
	json_t *value = json_object_getn(object, path, length);

	return value && path[length] ? reply_get(value, path + length + 1) : value;
}

double reply_number(const json_t *object, const char *path)
{
	const json_t *value = reply_get(object, path);

	return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *reply_text(const json_t *object, const char *path, const char *fallback)
{
	return json_string_value(reply_get(object, path)) ?: fallback;
}

static unsigned int digit_value(char digit)
{
	if (digit >= 'a')
		return digit - 'a' + 26;
	if (digit >= 'A')
		return digit - 'A';
	if (digit >= '0')
		return digit - '0' + 52;
	return digit == '+' ? 62 : 63;
}

char *reply_bytes(const json_t *reply, const char *path, size_t *size)
{
	const char *digits = reply_text(reply, path, "");
	char *bytes = calloc(1, strlen(digits) + 1);
	unsigned int held = 0;
	unsigned int bits = 0;

	if (!bytes)
		exit(fail("out of memory"));
	for (*size = 0; *digits && *digits != '='; digits++) {
		held = held << 6 | digit_value(*digits);
		bits += 6;
		if (bits >= 8)
			bytes[(*size)++] = (char)(held >> (bits -= 8));
	}
	return bytes;
}

bool reply_is_collecting(const json_t *section)
{
	const char *state = reply_text(section, "state", "");

	return strcmp(state, "running") == 0 || strcmp(state, "degraded") == 0;
}

struct weighed {
	size_t index;
	double weight;
};

static int heaviest_first(const void *left, const void *right)
{
	const struct weighed *a = left, *b = right;

	if (a->weight != b->weight)
		return a->weight < b->weight ? 1 : -1;
	return (a->index > b->index) - (a->index < b->index);
}

json_t *reply_ranked(const json_t *list, const char *window, const char *key)
{
	size_t count = json_array_size(list);
	struct weighed *order = calloc(count + 1, sizeof(*order));
	json_t *ranked = json_array();

	if (!order || !ranked)
		exit(fail("out of memory"));
	for (size_t i = 0; i < count; i++) {
		const json_t *figures = json_object_get(json_array_get(list, i), window);

		order[i] = (struct weighed){ i, fmax(reply_number(figures, key), -1) };
	}
	qsort(order, count, sizeof(*order), heaviest_first);
	for (size_t i = 0; i < count; i++)
		json_array_append(ranked, json_array_get(list, order[i].index));
	free(order);
	return ranked;
}
