#include "render/dashboard.h"

#include <string.h>

#include "render/format.h"
#include "reply.h"

static const char *const trend_paths[TREND_COUNT] = {
	[TREND_HYP] = "hyp.last_1s.hyp_share",	  [TREND_EXITS] = "hyp.kvm.last_1s.guest_exits",
	[TREND_FRAMES] = "fence.last_1s.frames",  [TREND_LATE] = "fence.last_1s.late_frames",
	[TREND_ETM] = "etm.last_1s.instructions",
};

void dashboard_init(struct dashboard *dashboard, json_t *snapshot)
{
	*dashboard =
		(struct dashboard){ snapshot, "", reply_text(snapshot, "daemon.capture", NULL) };
	for (size_t i = 0; i < TREND_COUNT; i++)
		trend_clear(&dashboard->trends[i]);
	if (!dashboard->replay)
		dashboard_add_second(dashboard);
}

void dashboard_add_second(struct dashboard *dashboard)
{
	for (size_t i = 0; i < TREND_COUNT; i++)
		trend_add(&dashboard->trends[i], reply_number(dashboard->snapshot, trend_paths[i]));
}

static const struct {
	const char *name;
	const char *title;
	void (*draw)(struct panel *panel);
	/* Its part of the rows. */
	int weight;
} domains[] = {
	{ "hyp", "Hypervisor", panel_draw_hyp, 5 },
	{ "fence", "Fences", panel_draw_fence, 3 },
	{ "etm", "ETM", panel_draw_etm, 2 },
};

static bool is_collecting(const json_t *snapshot, size_t domain)
{
	return reply_is_collecting(json_object_get(snapshot, domains[domain].name));
}

/* What an earlier domain leaves unused goes to the later ones. */
static int rows_for(const json_t *snapshot, size_t domain)
{
	int rows = screen_rows_left();
	int weights = domains[domain].weight;

	for (size_t i = domain + 1; i < ARRAY_SIZE(domains); i++) {
		rows -= is_collecting(snapshot, i) ? 1 : 2;
		weights += is_collecting(snapshot, i) ? domains[i].weight : 0;
	}
	return rows * domains[domain].weight / weights;
}

static void draw_domain(const struct dashboard *dashboard, size_t domain)
{
	struct panel panel = {
		.section = json_object_get(dashboard->snapshot, domains[domain].name),
		.window = dashboard->replay ? "total" : "last_1s",
		.window_ns = dashboard->replay ?
				     reply_number(dashboard->snapshot, "daemon.uptime_ns") :
				     1e9,
		.trends = dashboard->trends,
		.rows = rows_for(dashboard->snapshot, domain),
	};
	const char *state = reply_text(panel.section, "state", "");

	screen_cell(STYLE_BOLD, domains[domain].title, -PANEL_NAME_COLUMNS);
	if (!strcmp(state, "degraded") || !strcmp(state, "unavailable"))
		screen_text(STYLE_WARNING, "%s: ", state);
	if (is_collecting(dashboard->snapshot, domain)) {
		domains[domain].draw(&panel);
		return;
	}
	screen_text(STYLE_DIM, "%s", reply_text(panel.section, "reason", state));
	screen_end_row();
}

static void draw_absence(const struct dashboard *dashboard)
{
	struct panel panel = { .trends = dashboard->trends, .rows = TREND_COUNT };

	screen_text(STYLE_BAD, "Waiting for the daemon. q quits.");
	screen_end_row();
	screen_text(STYLE_DIM, "%s", dashboard->trouble);
	screen_end_row();
	for (enum panel_trend which = 0; which < TREND_COUNT; which++)
		panel_draw_trend(&panel, which);
}

static void draw_snapshot(const struct dashboard *dashboard)
{
	const json_t *snapshot = dashboard->snapshot;
	const char *name =
		reply_text(snapshot, dashboard->replay ? "daemon.capture" : "host.name", "");

	screen_text(STYLE_BOLD, "hyptraced  ");
	screen_text(STYLE_PLAIN, "%s  %s%s", basename(name), dashboard->replay ? "" : "up ",
		    format_duration(reply_number(snapshot, "daemon.uptime_ns")).text);
	screen_text(STYLE_DIM, "  %s; q quits",
		    dashboard->replay ? "totals" : "the last second, and a minute of history");
	screen_end_row();
	for (size_t i = 0; i < ARRAY_SIZE(domains); i++) {
		if (screen_rows_left() > 2 * (int)(ARRAY_SIZE(domains) - i) - 1)
			screen_end_row();
		draw_domain(dashboard, i);
	}
}

void dashboard_draw(const struct dashboard *dashboard)
{
	screen_begin();
	if (dashboard->snapshot)
		draw_snapshot(dashboard);
	else
		draw_absence(dashboard);
	screen_show();
}
