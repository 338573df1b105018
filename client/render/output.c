#include "render/output.h"

#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "render/format.h"

#define JSON_DIGITS JSON_REAL_PRECISION(15)
#define COLUMN_LIMIT 16
#define LEAST_CUT_WIDTH 6

struct grid {
	size_t columns;
	bool right[COLUMN_LIMIT];
	size_t widths[COLUMN_LIMIT];
	/* The titles are the first row. */
	json_t *cells;
};

const char *style(enum style style)
{
	static const char *const codes[] = { "\033[0m",	 "\033[1m",  "\033[2m",
					     "\033[32m", "\033[33m", "\033[1;31m" };
	const char *no_color = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");

	if ((no_color && no_color[0]) || !terminal || strcmp(terminal, "dumb") == 0 ||
	    !isatty(STDOUT_FILENO))
		return "";
	return codes[style];
}

void print_json(const json_t *value)
{
	json_dumpf(value, stdout, JSON_INDENT(2) | JSON_DIGITS);
	putchar('\n');
}

void print_json_line(const json_t *value)
{
	json_dumpf(value, stdout, JSON_COMPACT | JSON_DIGITS);
	putchar('\n');
}

static void print_safely(const char *text, size_t length)
{
	char *copy = strndup(text, length);

	if (copy) {
		make_printable(copy);
		fputs(copy, stdout);
	}
	free(copy);
}

/* A word that is wider than the line, such as a path, stays whole. */
static size_t line_length(const char *text, size_t room)
{
	size_t width;
	size_t length = fit_columns(text, room, &width);
	const char *space;

	if (strcspn(text, "\n") <= length)
		return strcspn(text, "\n");
	space = memrchr(text, ' ', length + 1);
	return space && space > text ? (size_t)(space - text) : strcspn(text + 1, " \n") + 1;
}

void print_wrapped(const char *head, size_t indent, const char *text)
{
	size_t width;

	fit_columns(head, SIZE_MAX, &width);
	indent = indent ?: width;
	print_safely(head, strlen(head));
	if (width > indent) {
		putchar('\n');
		width = 0;
	}
	do {
		size_t length = line_length(text, OUTPUT_COLUMNS - 1 - indent % OUTPUT_COLUMNS);

		printf("%*s", length ? (int)(indent - width) : 0, "");
		print_safely(text, length);
		fputs(text[length] == '\n' && !indent ? "\n\n" : "\n", stdout);
		text += length + (text[length] != '\0');
		width = 0;
	} while (*text);
}

void print_paragraph(const char *format, ...)
{
	char text[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	print_wrapped("", 0, text);
}

void print_cell(const char *text, int width)
{
	size_t room = abs(width);
	size_t used;
	size_t length = fit_columns(text, room, &used);
	bool cut = text[length] && room;

	if (cut)
		length = fit_columns(text, room - 1, &used);
	printf("%*s", width > 0 ? (int)(room - used - cut) : 0, "");
	print_safely(text, length);
	printf("%s%*s", cut ? "~" : "", width < 0 ? (int)(room - used - cut) : 0, "");
}

struct grid *grid_new(const char *titles)
{
	struct grid *grid = calloc(1, sizeof(*grid));

	if (!grid || !(grid->cells = json_array()))
		exit(fail("out of memory"));
	while (*titles && grid->columns < COLUMN_LIMIT) {
		bool right = *titles == '>';
		size_t length = strcspn(titles += right, "|");

		json_array_append_new(grid->cells, json_stringn_nocheck(titles, length));
		grid->right[grid->columns] = right;
		grid->widths[grid->columns++] = length;
		titles += length + (titles[length] == '|');
	}
	return grid;
}

void grid_add(struct grid *grid, const char *text)
{
	size_t *widest = &grid->widths[json_array_size(grid->cells) % grid->columns];
	size_t width;

	text = text ?: "-";
	fit_columns(text, SIZE_MAX, &width);
	*widest = width > *widest ? width : *widest;
	json_array_append_new(grid->cells, json_string_nocheck(text));
}

static void narrow(struct grid *grid)
{
	size_t total = 2 * (grid->columns - 1);

	for (size_t i = 0; i < grid->columns; i++)
		total += grid->widths[i];
	for (; total > OUTPUT_COLUMNS; total--) {
		size_t *widest = NULL;

		for (size_t i = 0; i < grid->columns; i++)
			if (!grid->right[i] &&
			    grid->widths[i] > (widest ? *widest : LEAST_CUT_WIDTH))
				widest = &grid->widths[i];
		if (!widest)
			return;
		(*widest)--;
	}
}

void grid_print(struct grid *grid)
{
	size_t count = json_array_size(grid->cells);

	narrow(grid);
	for (size_t i = 0; count > grid->columns && i < count; i++) {
		const char *text = json_string_value(json_array_get(grid->cells, i));
		size_t column = i % grid->columns;
		bool last = column == grid->columns - 1;
		size_t width;

		/* No blanks at the end of a line. */
		fit_columns(text, SIZE_MAX, &width);
		if (!last || grid->right[column] || width > grid->widths[column])
			width = grid->widths[column];
		fputs(i ? "" : style(STYLE_DIM), stdout);
		print_cell(text, grid->right[column] ? (int)width : -(int)width);
		fputs(i == grid->columns - 1 ? style(STYLE_PLAIN) : "", stdout);
		fputs(last ? "\n" : "  ", stdout);
	}
	json_decref(grid->cells);
	free(grid);
}
