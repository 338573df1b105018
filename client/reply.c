#include "reply.h"

#include <math.h>
#include <string.h>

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
