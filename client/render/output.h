/* output.h: JSON, paragraphs, colour and tables on standard output. */
#pragma once

#include <jansson.h>

#include "verb.h"

/* What the output for people is laid out to fit. */
#define OUTPUT_COLUMNS 80

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_GOOD, STYLE_WARNING, STYLE_BAD };

/* Its escape sequence on a terminal; "" elsewhere or with NO_COLOR. PLAIN ends a style. */
const char *style(enum style style);

/* Indented; and on one line, for streams. */
void print_json(const json_t *value);
void print_json_line(const json_t *value);

/* @head, padded to @indent, then @text, wrapped at that indent; 0 is @head's width. */
void print_wrapped(const char *head, size_t indent, const char *text);
PRINTF(1, 2) void print_paragraph(const char *format, ...);

/* One cell of exactly abs(@width) columns, cut with "~" if need be; negative is flush left. */
void print_cell(const char *text, int width);

struct grid;

/*
 * @titles are separated by "|"; one that begins with ">" is flush right. If the
 * table is too wide, the widest of the other columns are cut.
 */
struct grid *grid_new(const char *titles);

/* Cells fill the rows from the left. The text is copied; NULL is "-". */
void grid_add(struct grid *grid, const char *text);

/* Prints it, unless it has no rows, and frees it. */
void grid_print(struct grid *grid);
