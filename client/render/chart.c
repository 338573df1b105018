/* chart.c: draws a critical path on a time axis. */
#include <math.h>
#include <string.h>

#include "render/fence.h"
#include "render/format.h"
#include "render/output.h"
#include "reply.h"

#define WHO_COLUMNS 19
#define STATE_COLUMNS 10
#define LEFT_COLUMNS (WHO_COLUMNS + STATE_COLUMNS + 1)
#define BAR_COLUMNS 34
/* More vblanks than this would be all that one sees. */
#define MARKED_VBLANKS 8

struct axis {
	double from_ns;
	double to_ns;
	char blank[BAR_COLUMNS + 1]; /* a row with only the vblanks in it */
};

static int column_of(const struct axis *axis, double time_ns)
{
	double share = (time_ns - axis->from_ns) / fmax(axis->to_ns - axis->from_ns, 1);

	return (int)lround(fmin(fmax(share, 0), 1) * (BAR_COLUMNS - 1));
}

static struct axis make_axis(const json_t *why)
{
	struct axis axis = { reply_number(why, "start_ns"), reply_number(why, "end_ns") };
	double missed = reply_number(why, "missed_vblanks");

	memset(axis.blank, ' ', BAR_COLUMNS);
	for (int i = 0; i <= missed && i <= MARKED_VBLANKS; i++) {
		double back = missed > MARKED_VBLANKS ? !!i * missed : i;

		axis.blank[column_of(&axis, axis.to_ns - back * reply_number(why, "period_ns"))] =
			'|';
	}
	return axis;
}

/* Writes @word so that it ends at column @last, if there is room. */
static void label(char *row, int last, const char *word)
{
	int length = (int)strlen(word);
	int first = last + 1 - length;

	if (first > 0 &&
	    strspn(row + first - 1, " ") >= (size_t)length + 1 + (last < BAR_COLUMNS - 1))
		memcpy(row + first, word, length);
}

static void print_heading(const json_t *why, const struct axis *axis)
{
	double due_ns = reply_number(why, "due_ns");
	char row[BAR_COLUMNS + 1] = { 0 };

	memset(row, ' ', BAR_COLUMNS);
	row[0] = '0';
	if (isnan(reply_number(why, "shown_ns")))
		label(row, BAR_COLUMNS - 1, format_duration(axis->to_ns - axis->from_ns).text);
	else
		label(row, BAR_COLUMNS - 1, "shown");
	if (due_ns < axis->to_ns)
		label(row, column_of(axis, due_ns) < 4 ? 4 : column_of(axis, due_ns), "due");
	printf("%s%*s%s%s\n", style(STYLE_DIM), LEFT_COLUMNS, "", row, style(STYLE_PLAIN));
}

static void print_who(const json_t *step)
{
	const char *process = reply_text(step, "process", NULL);
	const char *timeline = reply_text(step, "timeline", NULL);
	const char *state = reply_text(step, "state", "");
	char who[128];

	if (strcmp(state, "merged") == 0)
		snprintf(who, sizeof(who), "fence %s", reply_text(step, "fence", ""));
	else if (process && timeline && strcmp(process, timeline) != 0)
		snprintf(who, sizeof(who), "%s on %s", process, timeline);
	else
		snprintf(who, sizeof(who), "%s",
			 process	  ?:
				 timeline ?:
					    reply_text(step, "fence", "-"));
	print_cell(who, -WHO_COLUMNS);
	printf(" %-*s", STATE_COLUMNS, state);
}

static void print_step(const json_t *step, const struct axis *axis)
{
	double start_ns = reply_number(step, "start_ns"), end_ns = reply_number(step, "end_ns");
	const char *state = reply_text(step, "state", "");
	bool working = !strcmp(state, "running") || !strcmp(state, "busy") ||
		       !strcmp(state, "pending") || !strcmp(state, "flip");
	bool cause = json_is_true(reply_get(step, "cause"));
	char bar[BAR_COLUMNS + 1];

	memcpy(bar, axis->blank, sizeof(bar));
	for (int column = column_of(axis, start_ns); column <= column_of(axis, end_ns); column++)
		if (bar[column] != '|' || column_of(axis, start_ns) == column_of(axis, end_ns))
			bar[column] = working ? '#' : '.';
	if (start_ns < axis->from_ns - (axis->to_ns - axis->from_ns) / BAR_COLUMNS)
		bar[0] = '<';
	fputs(style(cause ? STYLE_BAD : STYLE_PLAIN), stdout);
	print_who(step);
	printf("%s %6s%s%s\n", bar, format_duration(end_ns - start_ns).text,
	       cause ? " <- cause" : "", style(STYLE_PLAIN));
}

/* What a bar cannot show: how many jobs it is, what they were for, why they were needed. */
static void print_notes(const json_t *step)
{
	const char *reason = reply_text(step, "reason", NULL);
	const char *note = reply_text(step, "note", NULL);

	if (reply_number(step, "jobs") > 1)
		printf("  %.0f jobs in a row\n", reply_number(step, "jobs"));
	if (note)
		print_wrapped("  ", 0, note);
	if (reason && strchr(reason, '_'))
		print_wrapped("  needed through ", 0, reason);
}

static void print_lost(const json_t *why, const struct axis *axis)
{
	double late_ns = reply_number(why, "late_ns");
	char bar[BAR_COLUMNS + 1];

	if (!(late_ns > 0))
		return;
	memset(bar, ' ', BAR_COLUMNS);
	bar[BAR_COLUMNS] = '\0';
	for (int column = column_of(axis, axis->to_ns - late_ns); column < BAR_COLUMNS; column++)
		bar[column] = '=';
	printf("%s%-*s%s %6s%s\n", style(STYLE_WARNING), LEFT_COLUMNS, "time lost", bar,
	       format_duration(late_ns).text, style(STYLE_PLAIN));
}

void fence_print_chart(const json_t *why)
{
	struct axis axis = make_axis(why);
	json_t *step;
	size_t i;

	if (!json_array_size(reply_get(why, "path")))
		return;
	putchar('\n');
	print_heading(why, &axis);
	json_array_foreach(reply_get(why, "path"), i, step) {
		print_step(step, &axis);
		print_notes(step);
	}
	print_lost(why, &axis);
}
