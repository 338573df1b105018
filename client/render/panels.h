/* panels.h: what `top` shows of each domain. */
#pragma once

#include "render/screen.h"

#define PANEL_NAME_COLUMNS 10

enum panel_trend { TREND_HYP, TREND_EXITS, TREND_FRAMES, TREND_LATE, TREND_ETM, TREND_COUNT };

struct panel {
	/* The domain's part of the snapshot, the key of the window to show, and its length. */
	const json_t *section;
	const char *window;
	double window_ns;
	/* TREND_COUNT of them. */
	const struct trend *trends;
	/* The rows that are left for it. */
	int rows;
};

/* Each goes on in the row of its title. */
void panel_draw_hyp(struct panel *panel);
void panel_draw_fence(struct panel *panel);
void panel_draw_etm(struct panel *panel);

/* One row; none if nothing is known of the whole minute. */
void panel_draw_trend(struct panel *panel, enum panel_trend which);
