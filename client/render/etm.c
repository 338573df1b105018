#include "render/domain.h"

#include <math.h>
#include <string.h>

#include "render/format.h"
#include "render/hint.h"
#include "render/output.h"
#include "reply.h"

/* Each is shown only if it is not 0. */
static const struct {
	const char *key;
	const char *what;
} troubles[] = {
	{ "lost_bytes", "bytes lost" },
	{ "corruptions", "corrupt stretches" },
	{ "mismatches", "stretches with the wrong code" },
	{ "decoder_failures", "decoder failures" },
	{ "refused_joins", "callchains that disagreed" },
	{ "overflows", "trace unit overflows" },
	{ "truncations", "full rings" },
	{ "refusals", "refusals by a sink" },
	{ "throttles", "throttles" },
	{ "lost_records", "records lost" },
	{ "interruptions", "bursts cut short" },
	{ "yields", "bursts given up for another tracer" },
};

static struct word count_at(const json_t *object, const char *path)
{
	return format_count(reply_number(object, path));
}

static const char *binary_name(const json_t *row)
{
	return basename(reply_text(row, "binary", "-"));
}

static void print_troubles(const json_t *figures)
{
	char text[1024];
	size_t length = 0;

	for (size_t i = 0; i < ARRAY_SIZE(troubles); i++)
		if (reply_number(figures, troubles[i].key) > 0)
			length += snprintf(text + length, sizeof(text) - length, "%s%s: %s",
					   length ? "; " : "", troubles[i].what,
					   count_at(figures, troubles[i].key).text);
	if (length)
		print_wrapped("  Gaps:   ", 0, text);
}

static void print_figures(const json_t *section, const json_t *figures)
{
	char text[256];

	snprintf(text, sizeof(text), "%s window%s, %s empty, %s dropped; %s joined to a call stack",
		 count_at(figures, "windows").text,
		 reply_number(figures, "windows") == 1 ? "" : "s",
		 count_at(figures, "empty_windows").text, count_at(figures, "dropped_windows").text,
		 format_share(reply_number(figures, "joined_share")).text);
	print_wrapped("  Taken:  ", 0, text);
	snprintf(text, sizeof(text), "%s instructions on average, median %s; duty cycle %s",
		 format_count(round(reply_number(figures, "instructions_per_window"))).text,
		 format_duration(reply_number(section, "window_length.p50_ns")).text,
		 format_share(reply_number(figures, "duty_cycle")).text);
	print_wrapped("  Length: ", 0, text);
	snprintf(text, sizeof(text), "%s of CPU for %s instructions in %s of trace",
		 format_duration(reply_number(figures, "decode_ns")).text,
		 count_at(figures, "instructions").text,
		 format_bytes(reply_number(figures, "trace_bytes")).text);
	print_wrapped("  Cost:   ", 0, text);
	print_troubles(figures);
}

static void add_share(struct grid *grid, const json_t *row)
{
	grid_add(grid, count_at(row, "instructions").text);
	grid_add(grid, format_share(reply_number(row, "share")).text);
}

static void add_binary(struct grid *grid, const json_t *row)
{
	grid_add(grid, reply_text(row, "binary", NULL));
	add_share(grid, row);
}

static void add_function(struct grid *grid, const json_t *row)
{
	grid_add(grid, reply_text(row, "function", NULL));
	grid_add(grid, binary_name(row));
	add_share(grid, row);
}

static void add_branch(struct grid *grid, const json_t *row)
{
	grid_add(grid, reply_text(row, "function", NULL));
	grid_add(grid, binary_name(row));
	grid_add(grid, reply_text(row, "from", NULL));
	grid_add(grid, reply_text(row, "to", NULL));
	grid_add(grid, count_at(row, "count").text);
}

static void add_missing(struct grid *grid, const json_t *row)
{
	grid_add(grid, reply_text(row, "mapping", NULL));
	grid_add(grid, reply_text(row, "reason", NULL));
	grid_add(grid, count_at(row, "count").text);
}

static const struct {
	const char *key;
	const char *titles;
	void (*add)(struct grid *grid, const json_t *row);
} lists[] = {
	{ "binaries", "BINARY, SINCE START|>INSTRUCTIONS|>SHARE", add_binary },
	{ "functions", "FUNCTION|BINARY|>INSTRUCTIONS|>SHARE", add_function },
	{ "branches", "BRANCH IN|BINARY|>FROM|>TO|>TAKEN", add_branch },
	{ "missing_code", "NO CODE FOR|WHY|>TIMES", add_missing },
};

static void print_snapshot(const json_t *section, const struct snapshot_look *look)
{
	const json_t *figures = reply_get(section, look->window);
	const char *hottest;
	json_t *row;
	size_t j;

	if (reply_number(figures, "windows") > 0)
		print_figures(section, figures);
	else if (reply_number(figures, "branch_stacks") > 0)
		printf("  Taken:  %s branch stacks, with %s branches\n",
		       count_at(figures, "branch_stacks").text,
		       count_at(figures, "taken_branches").text);
	else
		puts("  No window was taken in this time.");
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		struct grid *grid = grid_new(lists[i].titles);

		json_array_foreach(reply_get(section, lists[i].key), j, row)
			lists[i].add(grid, row);
		if (j)
			putchar('\n');
		grid_print(grid);
	}
	hottest = reply_text(json_array_get(reply_get(section, "binaries"), 0), "binary", NULL);
	if (hottest) {
		putchar('\n');
		PRINT_HINT(look->target, "profile", hottest, "-o", "profile.txt");
	}
}

static void print_burst(const json_t *span)
{
	printf("  %sburst of %s: %s windows, %s dropped, %s instructions%s\n", style(STYLE_DIM),
	       format_duration(reply_number(span, "duration_ns")).text,
	       count_at(span, "values.windows").text, count_at(span, "values.dropped_windows").text,
	       count_at(span, "values.instructions").text, style(STYLE_PLAIN));
}

static void print_span(const json_t *span, double wall_offset_ns)
{
	bool timed = !json_is_true(reply_get(span, "inferred"));

	print_cell(format_time(reply_number(span, "end_ns"), wall_offset_ns).text, -13);
	if (strcmp(reply_text(span, "kind", ""), "burst") == 0) {
		print_burst(span);
		return;
	}
	print_cell(format_id(reply_number(span, "cpu")).text, 4);
	putchar(' ');
	print_cell(reply_text(span, "process", "-"), -12);
	print_cell(format_duration(timed ? reply_number(span, "duration_ns") : NAN).text, 7);
	print_cell(count_at(span, "values.instructions").text, 10);
	printf(" %s", style(json_is_true(reply_get(span, "trouble")) ? STYLE_BAD : STYLE_PLAIN));
	print_cell(reply_text(span, "label", "-"), -13);
	fputs(style(STYLE_PLAIN), stdout);
	print_cell(reply_text(span, "cause_label", "-"), -18);
	putchar('\n');
}

const struct domain etm_domain = {
	.name = "etm",
	.option = "etm",
	.title = "Instruction trace",
	.print_snapshot = print_snapshot,
	.stream_titles =
		"TIME          CPU PROCESS      LENGTH    INSTRS RESULT       HOTTEST FUNCTION",
	.print_span = print_span,
};
