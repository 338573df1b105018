/* methods.h: the one table of methods behind both protocols. */
#pragma once

#include "views/hub.h"

#define INTERFACE_NAME "io.hyptraced"

/* A method and the collector or view that answers it. */
struct endpoint {
	const struct method *method;
	void *self;
};

/* The endpoints of INTERFACE_NAME, numbered from 0. False past the last. */
bool methods_get(const struct hub *hub, size_t index, struct endpoint *endpoint);

/* By its name within the interface, such as "Snapshot". */
bool methods_find(const struct hub *hub, const char *name, struct endpoint *endpoint);

const struct field_table *methods_reply_fields(const struct endpoint *endpoint);
