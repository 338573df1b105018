/* dashboard.h: the screen of `top`: a minute of history, and the rows that each panel gets. */
#pragma once

#include "render/panels.h"

struct dashboard {
	/* NULL while the daemon is away; @trouble then says why. */
	json_t *snapshot;
	const char *trouble;
	/* A capture has totals, and no history. */
	bool replay;
	struct trend trends[TREND_COUNT];
};

void dashboard_init(struct dashboard *dashboard, json_t *snapshot);

/* Adds the snapshot's last second to the history. */
void dashboard_add_second(struct dashboard *dashboard);

void dashboard_draw(const struct dashboard *dashboard);
