#include "render/panels.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "render/format.h"
#include "render/vms.h"
#include "reply.h"

static const struct {
	const char *label;
	struct word (*format)(double);
	enum style style;
} looks[TREND_COUNT] = {
	[TREND_HYP] = { "in hyp", format_share, STYLE_WARNING },
	[TREND_EXITS] = { "exits/s", format_count, STYLE_GOOD },
	[TREND_FRAMES] = { "frames/s", format_count, STYLE_GOOD },
	[TREND_LATE] = { "late/s", format_count, STYLE_BAD },
	[TREND_ETM] = { "instr/s", format_count, STYLE_GOOD },
};

static double figure(const struct panel *panel, const json_t *item, const char *name)
{
	return reply_number(json_object_get(item, panel->window), name);
}

static void end_row(struct panel *panel)
{
	screen_end_row();
	panel->rows--;
}

void panel_draw_trend(struct panel *panel, enum panel_trend which)
{
	const struct trend *trend = &panel->trends[which];
	double highest = NAN;

	for (size_t i = 0; i < TREND_SECONDS; i++)
		highest = fmax(highest, trend->values[i]);
	if (isnan(highest) || panel->rows < 1)
		return;
	screen_cell(STYLE_DIM, looks[which].label, -8);
	highest = screen_trend(looks[which].style, trend, screen_columns() - 20);
	screen_text(STYLE_DIM, "max %s", looks[which].format(highest).text);
	end_row(panel);
}

/* A new array of up to @limit items of @list, by @key. Those with no @needed are left out. */
static json_t *ranked(const struct panel *panel, const char *list, const char *key,
		      const char *needed, int limit)
{
	json_t *top = reply_ranked(reply_get(panel->section, list), panel->window, key);

	for (int i = (int)json_array_size(top) - 1; i >= 0; i--)
		if (!(figure(panel, json_array_get(top, i), needed) > 0))
			json_array_remove(top, i);
	while ((int)json_array_size(top) > MAX(limit, 0))
		json_array_remove(top, json_array_size(top) - 1);
	return top;
}

static json_t *busiest(const struct panel *panel, const char *list, const char *key, int limit)
{
	return ranked(panel, list, key, key, limit);
}

static void draw_bar(const char *name, enum style style, double share)
{
	int spare = MAX(screen_columns() - 80, 0);

	screen_cell(STYLE_PLAIN, name, -(PANEL_NAME_COLUMNS + spare / 4));
	screen_bar(style, share, (screen_columns() < 60 ? 8 : 20) + spare / 4);
	screen_cell(STYLE_PLAIN, format_share(share).text, 6);
}

static void draw_cpus(struct panel *panel, int rows)
{
	json_auto_t *top = busiest(panel, "cpus", "hyp_share", rows);
	json_t *item;
	size_t i;

	json_array_foreach(top, i, item) {
		char name[48];

		snprintf(name, sizeof(name), "CPU %s", format_id(reply_number(item, "cpu")).text);
		draw_bar(name, STYLE_WARNING, figure(panel, item, "hyp_share"));
		screen_text(STYLE_PLAIN, "in hyp  %7s stays/s  worst %s",
			    format_rate(figure(panel, item, "stays_per_second")).text,
			    format_duration(figure(panel, item, "max_stay_ns")).text);
		end_row(panel);
	}
}

static void draw_vms(struct panel *panel, int rows)
{
	bool sees_loss = !isnan(figure(panel, reply_get(panel->section, "kvm"), "lost_share"));
	json_auto_t *top = sees_loss ? ranked(panel, "vms", "lost_ns", "wall_ns", rows) :
				       busiest(panel, "vms", "guest_exits", rows);
	json_t *item;
	size_t i;

	json_array_foreach(top, i, item) {
		draw_bar(reply_text(item, "name", "VM"), STYLE_GOOD,
			 figure(panel, item, "guest_share"));
		/* A line has no room for both the exits and the culprit. */
		if (figure(panel, item, "lost_share") >= NOTABLE_LOSS) {
			screen_text(STYLE_PLAIN, "guest  ");
			screen_text(STYLE_WARNING, "lost %s %s",
				    format_share(figure(panel, item, "lost_share")).text,
				    vm_lost_to(reply_get(item, panel->window)));
		} else {
			screen_text(STYLE_PLAIN, "guest   %7s exits/s  lost %s",
				    format_rate(figure(panel, item, "exits_per_second")).text,
				    format_share(figure(panel, item, "lost_share")).text);
		}
		end_row(panel);
	}
}

static void draw_reasons(struct panel *panel)
{
	bool traced = !isnan(figure(panel, panel->section, "stays"));
	const char *key = traced ? "hyp_ns" : "time_ns";
	json_auto_t *top = busiest(panel, traced ? "reasons" : "kvm.exits", key, 3);
	json_t *item;
	size_t i;

	if (!json_array_size(top) || panel->rows < 1)
		return;
	screen_cell(STYLE_DIM, "reasons", -PANEL_NAME_COLUMNS);
	json_array_foreach(top, i, item)
		screen_text(STYLE_PLAIN, "%s %s   ", reply_text(item, "reason", "none"),
			    format_duration(figure(panel, item, key)).text);
	end_row(panel);
}

void panel_draw_hyp(struct panel *panel)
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
	panel_draw_trend(panel, TREND_HYP);
	panel_draw_trend(panel, TREND_EXITS);
	draw_reasons(panel);
	draw_cpus(panel, panel->rows - MIN(vm_rows, panel->rows / 2));
	draw_vms(panel, panel->rows);
}

static void draw_crtcs(struct panel *panel)
{
	json_auto_t *top = busiest(panel, "crtcs", "frames", panel->rows);
	json_t *item;
	size_t i;

	json_array_foreach(top, i, item) {
		char name[48];

		snprintf(name, sizeof(name), "crtc %s", format_id(reply_number(item, "crtc")).text);
		draw_bar(name, STYLE_BAD,
			 figure(panel, item, "late_frames") / figure(panel, item, "judged"));
		screen_text(STYLE_PLAIN, "late    %7s frames/s %s",
			    format_rate(figure(panel, item, "frames_per_second")).text,
			    reply_text(item, "device", ""));
		end_row(panel);
	}
}

static void draw_rings(struct panel *panel)
{
	double coverage = figure(panel, panel->section, "coverage");
	double seen_ns = panel->window_ns * (coverage > 0 ? coverage : 1);
	json_auto_t *top = busiest(panel, "rings", "done", panel->rows);
	json_t *item;
	size_t i;

	json_array_foreach(top, i, item) {
		draw_bar(reply_text(item, "ring", "ring"), STYLE_GOOD,
			 figure(panel, item, "executing_ns") / seen_ns);
		screen_text(STYLE_PLAIN, "busy    %7s jobs/s   %s",
			    format_rate(figure(panel, item, "done") * 1e9 / seen_ns).text,
			    reply_text(item, "device", ""));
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
	screen_cell(STYLE_DIM, "last late", -PANEL_NAME_COLUMNS);
	screen_text(
		STYLE_PLAIN, "frame %s, +%s, behind %s: hyptracectl why",
		format_id(reply_number(last, "vblank_seq")).text,
		format_count(reply_number(last, "missed_vblanks")).text,
		reply_text(last, "cause.process", reply_text(last, "cause.timeline", "no fence")));
	end_row(panel);
}

void panel_draw_fence(struct panel *panel)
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
	panel_draw_trend(panel, TREND_FRAMES);
	panel_draw_trend(panel, TREND_LATE);
	draw_last_late(panel);
	draw_crtcs(panel);
	draw_rings(panel);
}

void panel_draw_etm(struct panel *panel)
{
	const json_t *functions = reply_get(panel->section, "functions");

	/* Stripped code has no functions to name. */
	if (!json_array_size(functions))
		functions = reply_get(panel->section, "binaries");
	screen_text(STYLE_PLAIN, "%s instructions from %s of trace",
		    format_count(figure(panel, panel->section, "instructions")).text,
		    format_bytes(figure(panel, panel->section, "trace_bytes")).text);
	end_row(panel);
	panel_draw_trend(panel, TREND_ETM);
	for (size_t i = 0; i < json_array_size(functions) && panel->rows > 0; i++) {
		const json_t *function = json_array_get(functions, i);

		draw_bar(basename(reply_text(function, "binary", "?")), STYLE_GOOD,
			 reply_number(function, "share"));
		screen_text(STYLE_PLAIN, "%s", reply_text(function, "function", ""));
		end_row(panel);
	}
}
