/* health.h: judges the rules once a second, and the method Health. */
#pragma once

#include "views/hub.h"

struct health_view;

extern const struct view_ops health_view;
extern const struct field_table health_fields;

/* As health_fields describes; borrowed until the next tick. */
const void *health_take(struct health_view *view);
