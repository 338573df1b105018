/* fence.c: the fence section of `snapshot`. */
#include "render/domain.h"

#include <math.h>
#include <string.h>

#include "render/fence.h"
#include "render/format.h"
#include "render/hint.h"
#include "render/output.h"
#include "reply.h"

#define SHORT_LIST 5

static void add_count(struct grid *grid, const json_t *object, const char *path)
{
	grid_add(grid, format_count(reply_number(object, path)).text);
}

static void add_duration(struct grid *grid, const json_t *object, const char *path)
{
	double length_ns = reply_number(object, path);

	grid_add(grid, length_ns == 0 ? "0" : format_duration(length_ns).text);
}

static void add_text(struct grid *grid, const json_t *object, const char *path)
{
	grid_add(grid, reply_text(object, path, NULL));
}

/* NULL for an empty list; else a grid, after an empty line. */
static struct grid *open_grid(const json_t *list, const char *titles)
{
	if (!json_array_size(list))
		return NULL;
	putchar('\n');
	return grid_new(titles);
}

static void print_verdict(const json_t *sums, double in_doubt)
{
	double late = reply_number(sums, "late_frames"), frames = reply_number(sums, "frames");
	double stuck = reply_number(sums, "stuck"), flips = reply_number(sums, "stuck_flips");
	double lost = reply_number(sums, "lost_events");

	printf("\n%s", style(late > 0 || stuck > 0 || flips > 0 ? STYLE_BAD : STYLE_BOLD));
	if (isnan(late))
		printf("Whether frames were late is unknown.");
	else if (frames == 0)
		printf("No frame was shown.");
	else
		printf("%s of %s frames %s late.", format_count(late).text,
		       format_count(frames).text, late == 1 ? "was" : "were");
	if (!(stuck > 0 || flips > 0) && (isnan(stuck) || in_doubt > 0))
		printf(" Whether anything is stuck is unknown.");
	else if (stuck > 0 || flips > 0)
		printf(" Stuck now: %.0f.", fmax(stuck, 0) + fmax(flips, 0));
	else
		printf(" Nothing is stuck.");
	printf("%s\n", style(STYLE_PLAIN));
	if (lost > 0)
		print_paragraph("Incomplete: %s events were lost.", format_count(lost).text);
	else if (reply_number(sums, "shed_share") > 0)
		print_paragraph("Incomplete: the CPU budget shed signals, jobs and finished waits "
				"for %s of this time. It sheds no frames.",
				format_share(reply_number(sums, "shed_share")).text);
	else if (!json_is_true(reply_get(sums, "complete")))
		print_paragraph("Incomplete: for part of this time, events are missing.");
}

static void print_stuck(const json_t *list)
{
	struct grid *grid = open_grid(list, "STUCK|ON|>FOR|WAITER|ROOT|TIMELINE|OWNER");
	json_t *stuck;
	size_t i;

	json_array_foreach(list, i, stuck) {
		const json_t *waiter = json_array_get(reply_get(stuck, "waiters"), 0);

		grid_add(grid, reply_text(stuck, "fence", reply_text(stuck, "kind", NULL)));
		grid_add(grid, reply_text(stuck, "timeline", reply_text(stuck, "device", NULL)));
		add_duration(grid, stuck, "pending_ns");
		add_text(grid, waiter ?: stuck, "process");
		grid_add(grid, json_is_true(reply_get(stuck, "cycle")) ?
				       "a cycle" :
				       reply_text(stuck, "root.fence", NULL));
		add_text(grid, stuck, "root.timeline");
		add_text(grid, stuck, "root.process");
	}
	if (grid)
		grid_print(grid);
}

static void add_screen(struct grid *grid, const json_t *object)
{
	const char *device = reply_text(object, "device", NULL);
	char name[96];

	snprintf(name, sizeof(name), "crtc %s%s%s", format_id(reply_number(object, "crtc")).text,
		 device ? " of " : "", device ?: "");
	grid_add(grid, reply_text(object, "connector", name));
}

static void add_mode(struct grid *grid, const json_t *crtc)
{
	bool varies = json_is_true(reply_get(crtc, "variable_refresh"));
	double hertz = 1e9 / reply_number(crtc, "period_ns");
	char mode[64] = "";

	if (reply_number(crtc, "width") > 0)
		snprintf(mode, sizeof(mode), "%.0fx%.0f", reply_number(crtc, "width"),
			 reply_number(crtc, "height"));
	if (varies || !isnan(hertz))
		snprintf(mode + strlen(mode), sizeof(mode) - strlen(mode), "%s%s%s",
			 mode[0] ? "@" : "", varies ? "varies" : format_rate(hertz).text,
			 mode[0] || varies ? "" : "Hz");
	grid_add(grid, mode[0] ? mode : NULL);
}

/* Only the total has frame times. */
static void add_frame_times(struct grid *grid, const json_t *sums)
{
	add_count(grid, sums, "frames");
	grid_add(grid, format_rate(reply_number(sums, "frames_per_second")).text);
	grid_add(grid, format_rate(reply_number(sums, "low_frames_per_second")).text);
	add_duration(grid, sums, "longest_gap_ns");
}

static void print_crtcs(const json_t *list, const char *window)
{
	struct grid *grid =
		open_grid(list, "SCREEN|MODE|>FRAMES|>FPS|>1%LOW|>MAX GAP|>LATE|>LATENCY");
	json_t *crtc;
	size_t i;

	json_array_foreach(list, i, crtc) {
		add_screen(grid, crtc);
		add_mode(grid, crtc);
		add_frame_times(grid, reply_get(crtc, window));
		add_count(grid, reply_get(crtc, window), "late_frames");
		add_duration(grid, crtc, "commit_to_screen.p50_ns");
	}
	if (grid)
		grid_print(grid);
}

static void add_threads(struct grid *grid, const json_t *threads)
{
	json_t *thread;
	size_t i;

	json_array_foreach(threads, i, thread) {
		char name[80];

		snprintf(name, sizeof(name), "  %s", reply_text(thread, "name", "-"));
		grid_add(grid, name);
		grid_add(grid, format_id(reply_number(thread, "tid")).text);
		add_count(grid, thread, "frames");
		for (int column = 0; column < 5; column++)
			grid_add(grid, "");
	}
}

static void print_applications(const json_t *list, const char *window)
{
	struct grid *grid =
		open_grid(list, "APPLICATION|>PID|>FRAMES|>FPS|>1%LOW|>MAX GAP|>STALLS|>LOST");
	json_t *application;
	size_t i;

	json_array_foreach(list, i, application) {
		const json_t *sums = reply_get(application, window);
		const json_t *threads = reply_get(application, "threads");

		add_text(grid, application, "process");
		grid_add(grid, format_id(reply_number(application, "pid")).text);
		add_frame_times(grid, sums);
		add_count(grid, sums, "stalls");
		add_duration(grid, sums, "stalled_ns");
		if (!strcmp(window, "total") && (json_array_size(threads) > 1 ||
						 reply_number(json_array_get(threads, 0), "tid") !=
							 reply_number(application, "pid")))
			add_threads(grid, threads);
	}
	if (grid)
		grid_print(grid);
}

static void print_late(const json_t *list, const char *title, const struct snapshot_look *look)
{
	size_t count = json_array_size(list);
	char titles[80];
	struct grid *grid;

	snprintf(titles, sizeof(titles), ">%s|OF|TIME|>LOST|WHY|CAUSE", title);
	grid = open_grid(list, titles);
	for (size_t i = look->detail || count < SHORT_LIST ? 0 : count - SHORT_LIST; i < count;
	     i++) {
		const json_t *late = json_array_get(list, i);
		char kind[40], crtc[40];

		snprintf(kind, sizeof(kind), "%s%s",
			 reply_text(late, "activity", reply_text(late, "kind", "")),
			 json_is_true(reply_get(late, "inferred")) ? ", inferred" : "");
		snprintf(crtc, sizeof(crtc), "crtc %s", format_id(reply_number(late, "crtc")).text);
		grid_add(grid, format_id(reply_number(late, "vblank_seq")).text);
		grid_add(grid,
			 reply_text(late, "application", reply_text(late, "connector", crtc)));
		grid_add(grid,
			 format_time(reply_number(late, "shown_ns"), look->wall_offset_ns).text);
		add_duration(grid, late, "late_ns");
		grid_add(grid, kind);
		add_text(grid, late, "cause.name");
	}
	if (grid)
		grid_print(grid);
}

static void print_rings(const json_t *list, const char *window)
{
	struct grid *grid = open_grid(list, "RING|DEVICE|>QUEUED|>DONE|>FAILED|>DEPS|>QUEUE|>RUN");
	json_t *ring;
	size_t i;

	json_array_foreach(list, i, ring) {
		const json_t *sums = reply_get(ring, window);
		double known = fmax(reply_number(sums, "killed"), 0) +
			       fmax(reply_number(sums, "failed"), 0) +
			       fmax(reply_number(sums, "timed_out"), 0);

		add_text(grid, ring, "ring");
		add_text(grid, ring, "device");
		add_count(grid, sums, "queued");
		add_count(grid, sums, "done");
		grid_add(grid, format_count(known > 0 ? known : reply_number(sums, "failed")).text);
		add_duration(grid, sums, "dependency_ns");
		add_duration(grid, sums, "queue_ns");
		add_duration(grid, sums, "executing_ns");
	}
	if (grid)
		grid_print(grid);
}

static void print_processes(const json_t *list)
{
	struct grid *grid = open_grid(list, "PROCESS|>PID|>JOBS|>DEPS|>QUEUE|>RUN|>WAITS|>WAITED");
	json_t *process;
	size_t i;

	json_array_foreach(list, i, process) {
		add_text(grid, process, "process");
		grid_add(grid, format_id(reply_number(process, "pid")).text);
		add_count(grid, process, "jobs");
		add_duration(grid, process, "dependency_ns");
		add_duration(grid, process, "queue_ns");
		add_duration(grid, process, "executing_ns");
		add_count(grid, process, "waits");
		add_duration(grid, process, "wait_ns");
	}
	if (grid)
		grid_print(grid);
}

static void print_timelines(const json_t *list)
{
	struct grid *grid = open_grid(list, "TIMELINE|DRIVER|>SIGNALLED|>PENDING mean|>max");
	json_t *timeline;
	size_t i;

	json_array_foreach(list, i, timeline) {
		add_text(grid, timeline, "timeline");
		add_text(grid, timeline, "driver");
		add_count(grid, timeline, "signaled");
		add_duration(grid, timeline, "mean_pending_ns");
		add_duration(grid, timeline, "max_pending_ns");
	}
	if (grid)
		grid_print(grid);
}

/* Processes and timelines have no windows, so they are left out of one. */
static void print_snapshot(const json_t *section, const struct snapshot_look *look)
{
	const json_t *sums = reply_get(section, look->window);
	bool total = strcmp(look->window, "total") == 0;

	print_verdict(sums, reply_number(section, "in_doubt"));
	if (reply_number(section, "freeze_ns") > 0)
		print_paragraph("%sA freeze of %s ended in the last 10 s, or still goes on.%s",
				style(STYLE_BAD),
				format_duration(reply_number(section, "freeze_ns")).text,
				style(STYLE_PLAIN));
	print_stuck(reply_get(section, "stuck"));
	print_crtcs(reply_get(section, "crtcs"), look->window);
	print_applications(reply_get(section, "applications"), look->window);
	if (reply_number(sums, "late_frames") > 0)
		print_late(reply_get(section, "late_frames"), "LATE", look);
	if (total && reply_number(sums, "late_frames") > SHORT_LIST)
		print_late(reply_get(section, "worst_frames"), "WORST", look);
	if (reply_number(sums, "stalls") > 0)
		print_late(reply_get(section, "stalls"), "STALL", look);
	print_rings(reply_get(section, "rings"), look->window);
	if (total) {
		print_processes(reply_get(section, "processes"));
		print_timelines(reply_get(section, "timelines"));
	}
	if (reply_number(sums, "late_frames") > 0 || reply_number(sums, "stuck") > 0 ||
	    reply_number(sums, "stalls") > 0 || reply_number(section, "freeze_ns") > 0) {
		putchar('\n');
		PRINT_HINT(look->target, "why");
	}
}

const struct domain fence_domain = {
	.name = "fence",
	.option = "fences",
	.title = "Frames and fences",
	.print_snapshot = print_snapshot,
	.stream_titles = FENCE_STREAM_TITLES,
	.print_span = fence_print_span,
};
