#include "ipc/methods.h"

#include <string.h>

static bool take(const struct method *methods, void *self, size_t *index, struct endpoint *endpoint)
{
	for (; methods && methods->name; methods++) {
		if (!(*index)--) {
			*endpoint = (struct endpoint){ methods, self };
			return true;
		}
	}
	return false;
}

bool methods_get(const struct hub *hub, size_t index, struct endpoint *endpoint)
{
	for (size_t i = 0; i < hub->view_count; i++)
		if (take(hub->views[i].ops->methods, hub->views[i].self, &index, endpoint))
			return true;
	for (size_t i = 0; i < hub->collector_count; i++)
		if (take(hub->collectors[i].ops->methods, hub->collectors[i].self, &index,
			 endpoint))
			return true;
	return false;
}

bool methods_find(const struct hub *hub, const char *name, struct endpoint *endpoint)
{
	for (size_t i = 0; methods_get(hub, i, endpoint); i++)
		if (strcmp(endpoint->method->name, name) == 0)
			return true;
	return false;
}

const struct field_table *methods_reply_fields(const struct endpoint *endpoint)
{
	const struct method *method = endpoint->method;

	return method->describe ? method->describe(endpoint->self) : method->reply;
}
