#include "recorder/dashboard.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "format.h"
#include "reply.h"

#define NAME_COLUMNS 10
#define RANK_LIMIT 64

/* What one domain is drawn from. */
struct panel {
	const struct dashboard *dashboard;
	const json_t *section;
	const char *window;
	/* The rows that are left for it. */
	int rows;
};

struct ranked {
	const json_t *item;
	double weight;
};

static const struct {
	const char *label;
	const char *path;
	struct word (*format)(double);
	enum style style;
} trends[TREND_COUNT] = {
	[TREND_HYP] = { "in hyp", "hyp.last_1s.hyp_share", format_share, STYLE_WARNING },
	[TREND_EXITS] = { "exits/s", "hyp.kvm.last_1s.guest_exits", format_count, STYLE_GOOD },
	[TREND_FRAMES] = { "frames/s", "fence.last_1s.frames", format_count, STYLE_GOOD },
	[TREND_LATE] = { "late/s", "fence.last_1s.late_frames", format_count, STYLE_BAD },
	[TREND_ETM] = { "instr/s", "etm.last_1s.instructions", format_count, STYLE_GOOD },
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
		trend_add(&dashboard->trends[i], reply_number(dashboard->snapshot, trends[i].path));
}

static double figure(const struct panel *panel, const json_t *item, const char *name)
{
	return reply_number(json_object_get(item, panel->window), name);
}

static void end_row(struct panel *panel)
{
	screen_end_row();
	panel->rows--;
}

static void draw_trend(struct panel *panel, enum dashboard_trend which)
{
	const struct trend *trend = &panel->dashboard->trends[which];
	double highest = NAN;

	for (size_t i = 0; i < TREND_SECONDS; i++)
		highest = fmax(highest, trend->values[i]);
	if (isnan(highest) || panel->rows < 1)
		return;
	screen_cell(STYLE_DIM, trends[which].label, -8);
	highest = screen_trend(trends[which].style, trend, screen_columns() - 20);
	screen_text(STYLE_DIM, "max %s", trends[which].format(highest).text);
	end_row(panel);
}

/* The items of @list with the most of @key, heaviest first. Those with none are left out. */
static size_t rank(const struct panel *panel, const char *list, const char *key, int limit,
		   struct ranked top[RANK_LIMIT + 1])
{
	size_t count = 0, i;
	json_t *item;

	json_array_foreach(reply_get(panel->section, list), i, item) {
		struct ranked next = { item, figure(panel, item, key) };
		size_t at = count;

		if (!(next.weight > 0))
			continue;
		for (; at && top[at - 1].weight < next.weight; at--)
			top[at] = top[at - 1];
		top[at] = next;
		count = MIN(count + 1, RANK_LIMIT);
	}
	return MIN(count, (size_t)MAX(limit, 0));
}

static void draw_bar(const char *name, enum style style, double share)
{
	int spare = MAX(screen_columns() - 80, 0);

	screen_cell(STYLE_PLAIN, name, -(NAME_COLUMNS + spare / 4));
	screen_bar(style, share, (screen_columns() < 60 ? 8 : 20) + spare / 4);
	screen_cell(STYLE_PLAIN, format_share(share).text, 6);
}

static void draw_cpus(struct panel *panel, int rows)
{
	struct ranked top[RANK_LIMIT + 1];
	size_t count = rank(panel, "cpus", "hyp_share", rows, top);

	for (size_t i = 0; i < count; i++) {
		char name[48];

		snprintf(name, sizeof(name), "CPU %s",
			 format_id(reply_number(top[i].item, "cpu")).text);
		draw_bar(name, STYLE_WARNING, top[i].weight);
		screen_text(STYLE_PLAIN, "in hyp  %7s stays/s  worst %s",
			    format_rate(figure(panel, top[i].item, "stays_per_second")).text,
			    format_duration(figure(panel, top[i].item, "max_stay_ns")).text);
		end_row(panel);
	}
}

static void draw_vms(struct panel *panel, int rows)
{
	struct ranked top[RANK_LIMIT + 1];
	size_t count = rank(panel, "vms", "guest_exits", rows, top);

	for (size_t i = 0; i < count; i++) {
		draw_bar(reply_text(top[i].item, "name", "VM"), STYLE_GOOD,
			 figure(panel, top[i].item, "guest_share"));
		screen_text(STYLE_PLAIN, "guest   %7s exits/s  waits %s",
			    format_rate(figure(panel, top[i].item, "exits_per_second")).text,
			    format_share(figure(panel, top[i].item, "wait_share")).text);
		end_row(panel);
	}
}

static void draw_reasons(struct panel *panel)
{
	bool traced = !isnan(figure(panel, panel->section, "stays"));
	struct ranked top[RANK_LIMIT + 1];
	size_t count = rank(panel, traced ? "reasons" : "kvm.exits", traced ? "hyp_ns" : "time_ns",
			    3, top);

	if (!count || panel->rows < 1)
		return;
	screen_cell(STYLE_DIM, "reasons", -NAME_COLUMNS);
	for (size_t i = 0; i < count; i++)
		screen_text(STYLE_PLAIN, "%s %s   ", reply_text(top[i].item, "reason", "none"),
			    format_duration(top[i].weight).text);
	end_row(panel);
}

static void draw_hyp(struct panel *panel)
{
	const json_t *section = panel->section;
	const json_t *kvm = json_object_get(section, "kvm");
	int vm_rows = (int)json_array_size(reply_get(section, "vms"));

	if (!isnan(figure(panel, section, "stays")))
		screen_text(STYLE_PLAIN, "%s in hyp, %s stays/s, p99 %s",
			    format_share(figure(panel, section, "hyp_share")).text,
			    format_rate(figure(panel, section, "stays_per_second")).text,
			    format_duration(figure(panel, section, "p99_ns")).text);
	else
		screen_text(STYLE_PLAIN, "%s exits/s, as the host sees them",
			    format_rate(figure(panel, kvm, "exits_per_second")).text);
	if (figure(panel, section, "coverage") < 0.99)
		screen_text(STYLE_WARNING, ", saw %s",
			    format_share(figure(panel, section, "coverage")).text);
	end_row(panel);
	draw_trend(panel, TREND_HYP);
	draw_trend(panel, TREND_EXITS);
	draw_reasons(panel);
	draw_cpus(panel, panel->rows - MIN(vm_rows, panel->rows / 2));
	draw_vms(panel, panel->rows);
}

static void draw_crtcs(struct panel *panel)
{
	struct ranked top[RANK_LIMIT + 1];
	size_t count = rank(panel, "crtcs", "frames", panel->rows, top);

	for (size_t i = 0; i < count; i++) {
		const json_t *crtc = top[i].item;
		char name[48];

		snprintf(name, sizeof(name), "crtc %s", format_id(reply_number(crtc, "crtc")).text);
		draw_bar(name, STYLE_BAD,
			 figure(panel, crtc, "late_frames") / figure(panel, crtc, "judged"));
		screen_text(STYLE_PLAIN, "late    %7s frames/s %s",
			    format_rate(figure(panel, crtc, "frames_per_second")).text,
			    reply_text(crtc, "device", ""));
		end_row(panel);
	}
}

static void draw_rings(struct panel *panel)
{
	double window_ns = panel->dashboard->replay ?
				   reply_number(panel->dashboard->snapshot, "daemon.uptime_ns") :
				   1e9;
	struct ranked top[RANK_LIMIT + 1];
	size_t count = rank(panel, "rings", "done", panel->rows, top);

	for (size_t i = 0; i < count; i++) {
		draw_bar(reply_text(top[i].item, "ring", "ring"), STYLE_GOOD,
			 figure(panel, top[i].item, "executing_ns") / window_ns);
		screen_text(STYLE_PLAIN, "busy    %7s jobs/s   %s",
			    format_rate(top[i].weight * 1e9 / window_ns).text,
			    reply_text(top[i].item, "device", ""));
		end_row(panel);
	}
}

static void draw_last_late(struct panel *panel)
{
	const json_t *last = NULL;
	json_t *frame;
	size_t i;

	json_array_foreach(reply_get(panel->section, "late_frames"), i, frame)
		if (!last || reply_number(frame, "shown_ns") > reply_number(last, "shown_ns"))
			last = frame;
	if (!last || panel->rows < 1)
		return;
	screen_cell(STYLE_DIM, "last late", -NAME_COLUMNS);
	screen_text(
		STYLE_PLAIN, "frame %s, +%s, behind %s: hyptracectl why",
		format_id(reply_number(last, "vblank_seq")).text,
		format_count(reply_number(last, "missed_vblanks")).text,
		reply_text(last, "cause.process", reply_text(last, "cause.timeline", "no fence")));
	end_row(panel);
}

static void draw_fence(struct panel *panel)
{
	double late = figure(panel, panel->section, "late_frames");
	double stuck = reply_number(panel->section, "total.stuck");

	if (isnan(late))
		screen_text(STYLE_PLAIN, "no flips seen, ");
	else
		screen_text(late ? STYLE_BAD : STYLE_PLAIN, "%s of %s frames late, ",
			    format_count(late).text,
			    format_count(figure(panel, panel->section, "frames")).text);
	screen_text(stuck > 0 ? STYLE_BAD : STYLE_PLAIN, "%s stuck, ", format_count(stuck).text);
	screen_text(STYLE_PLAIN, "%s signals",
		    format_count(figure(panel, panel->section, "signaled")).text);
	if (json_is_false(reply_get(json_object_get(panel->section, panel->window), "complete")))
		screen_text(STYLE_WARNING, ", incomplete");
	end_row(panel);
	draw_trend(panel, TREND_FRAMES);
	draw_trend(panel, TREND_LATE);
	draw_last_late(panel);
	draw_crtcs(panel);
	draw_rings(panel);
}

static void draw_etm(struct panel *panel)
{
	const json_t *functions = reply_get(panel->section, "functions");

	/* Stripped code has no functions to name. */
	if (!json_array_size(functions))
		functions = reply_get(panel->section, "binaries");
	screen_text(STYLE_PLAIN, "%s instructions from %s of trace",
		    format_count(figure(panel, panel->section, "instructions")).text,
		    format_bytes(figure(panel, panel->section, "trace_bytes")).text);
	end_row(panel);
	draw_trend(panel, TREND_ETM);
	for (size_t i = 0; i < json_array_size(functions) && panel->rows > 0; i++) {
		const json_t *function = json_array_get(functions, i);
		const char *binary = reply_text(function, "binary", "?");

		draw_bar(strrchr(binary, '/') ? strrchr(binary, '/') + 1 : binary, STYLE_GOOD,
			 reply_number(function, "share"));
		screen_text(STYLE_PLAIN, "%s", reply_text(function, "function", ""));
		end_row(panel);
	}
}

static const struct {
	const char *name;
	const char *title;
	void (*draw)(struct panel *panel);
	/* Its part of the rows. */
	int weight;
} domains[] = {
	{ "hyp", "Hypervisor", draw_hyp, 5 },
	{ "fence", "Fences", draw_fence, 3 },
	{ "etm", "ETM", draw_etm, 2 },
};

static bool is_collecting(const json_t *snapshot, size_t domain)
{
	const char *state =
		reply_text(json_object_get(snapshot, domains[domain].name), "state", "");

	return !strcmp(state, "running") || !strcmp(state, "degraded");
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
	struct panel panel = { dashboard,
			       json_object_get(dashboard->snapshot, domains[domain].name),
			       dashboard->replay ? "total" : "last_1s",
			       rows_for(dashboard->snapshot, domain) };
	const char *state = reply_text(panel.section, "state", "");

	screen_cell(STYLE_BOLD, domains[domain].title, -NAME_COLUMNS);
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
	struct panel panel = { dashboard, .rows = TREND_COUNT };

	screen_text(STYLE_BAD, "Waiting for the daemon. q quits.");
	screen_end_row();
	screen_text(STYLE_DIM, "%s", dashboard->trouble);
	screen_end_row();
	for (enum dashboard_trend which = 0; which < TREND_COUNT; which++)
		draw_trend(&panel, which);
}

static void draw_snapshot(const struct dashboard *dashboard)
{
	const json_t *snapshot = dashboard->snapshot;
	const char *name =
		reply_text(snapshot, dashboard->replay ? "daemon.capture" : "host.name", "");

	screen_text(STYLE_BOLD, "hyptraced  ");
	screen_text(STYLE_PLAIN, "%s  %s%s", strrchr(name, '/') ? strrchr(name, '/') + 1 : name,
		    dashboard->replay ? "" : "up ",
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
