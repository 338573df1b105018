/* screen.h: the text, bars and history lines that `top` is drawn with, from the top down. */
#pragma once

#include "render/output.h"

#define TREND_SECONDS 60

/* Oldest first; NAN where nothing is known. */
struct trend {
	double values[TREND_SECONDS];
};

void trend_clear(struct trend *trend);
void trend_add(struct trend *trend, double value);

/* False if the terminal is of no known type. */
bool screen_open(void);
void screen_close(void);

/* The key that was pressed within @timeout_ms, or 0; a resize counts as one. */
int screen_key(int timeout_ms);

void screen_begin(void);
void screen_show(void);
int screen_columns(void);
int screen_rows_left(void);

/* Each goes on in the present row. What does not fit is left out. */
PRINTF(2, 3) void screen_text(enum style style, const char *format, ...);
/* Exactly abs(@width) columns and a space; negative is flush left. */
void screen_cell(enum style style, const char *text, int width);
void screen_bar(enum style style, double share, int width);
/* Scaled to its highest value, which is returned. */
double screen_trend(enum style style, const struct trend *trend, int width);
void screen_end_row(void);
