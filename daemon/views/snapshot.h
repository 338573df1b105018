/* snapshot.h: every domain's report in one struct, and the method Snapshot. */
#pragma once

#include "views/hub.h"

struct snapshot_view;

extern const struct view_ops snapshot_view;

/* Describes what snapshot_take() returns. Find the view with hub_view(hub, "snapshot"). */
const struct field_table *snapshot_fields(const struct snapshot_view *view);

/* As of the last tick; borrowed until the next tick or snapshot. */
const void *snapshot_take(struct snapshot_view *view, struct report_request request);
