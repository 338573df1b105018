/* overview.h: the state of every collector and source, and the method Status. */
#pragma once

#include "views/hub.h"
#include "views/origin.h"

struct collector_overview {
	const char *collector;
	struct status status;
	bool collecting;
	bool unavailable;
};

struct overview {
	struct origin origin;
	struct field_list collectors; /* of struct collector_overview */
};

struct overview_view;

extern const struct view_ops overview_view;
extern const struct field_table collector_overview_fields;

/* Borrowed until the next tick. Find the view with hub_view(hub, "overview"). */
const struct overview *overview_take(struct overview_view *view);
