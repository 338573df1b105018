#include "render/screen.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "render/format.h"

#define EIGHTHS 8

/* curses keeps the terminal in globals, and so the place on it is here too. */
static struct {
	SCREEN *terminal;
	bool colour;
	bool unicode;
	int row;
	int column;
} screen;

void trend_clear(struct trend *trend)
{
	for (size_t i = 0; i < TREND_SECONDS; i++)
		trend->values[i] = NAN;
}

void trend_add(struct trend *trend, double value)
{
	memmove(trend->values, trend->values + 1, sizeof(trend->values) - sizeof(value));
	trend->values[TREND_SECONDS - 1] = value;
}

bool screen_open(void)
{
	setlocale(LC_CTYPE, "");
	screen.unicode = !strcmp(nl_langinfo(CODESET), "UTF-8");
	screen.terminal = newterm(NULL, stdout, stdin);
	if (!screen.terminal)
		return false;
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, TRUE);
	screen.colour = *style(STYLE_GOOD) && has_colors() && start_color() == OK &&
			use_default_colors() == OK;
	if (screen.colour) {
		init_pair(STYLE_GOOD, COLOR_GREEN, -1);
		init_pair(STYLE_WARNING, COLOR_YELLOW, -1);
		init_pair(STYLE_BAD, COLOR_RED, -1);
	}
	return true;
}

void screen_close(void)
{
	endwin();
	delscreen(screen.terminal);
}

int screen_key(int timeout_ms)
{
	int key;

	timeout(timeout_ms);
	key = getch();
	return key == ERR ? 0 : key;
}

/* SIGWINCH can be lost or blocked, so the terminal is asked too. */
static void follow_size(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col &&
	    is_term_resized(size.ws_row, size.ws_col)) {
		resizeterm(size.ws_row, size.ws_col);
		clearok(curscr, TRUE);
	}
}

void screen_begin(void)
{
	follow_size();
	erase();
	screen.row = screen.column = 0;
}

void screen_show(void)
{
	refresh();
}

int screen_columns(void)
{
	return COLS;
}

int screen_rows_left(void)
{
	return LINES - screen.row;
}

static attr_t attributes_of(enum style look)
{
	if (look == STYLE_BOLD || look == STYLE_DIM)
		return look == STYLE_BOLD ? A_BOLD : A_DIM;
	return screen.colour ? COLOR_PAIR(look) : A_NORMAL;
}

static void put(enum style look, const char *text, int limit)
{
	size_t width;
	size_t bytes = fit_columns(text, MAX(MIN(limit, COLS - screen.column), 0), &width);

	attrset(attributes_of(look));
	if (screen.row < LINES && bytes)
		mvaddnstr(screen.row, screen.column, text, (int)bytes);
	screen.column += (int)width;
}

void screen_text(enum style look, const char *format, ...)
{
	va_list arguments;
	char text[512];

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	make_printable(text);
	put(look, text, COLS);
}

void screen_cell(enum style look, const char *text, int width)
{
	int end = screen.column + abs(width);
	char clean[256];
	size_t used;

	snprintf(clean, sizeof(clean), "%s", text);
	make_printable(clean);
	fit_columns(clean, abs(width), &used);
	if (width > 0)
		screen.column = end - (int)used;
	put(look, clean, abs(width));
	screen.column = end + 1;
}

void screen_bar(enum style look, double share, int width)
{
	static const char *const parts[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" };
	int eighths = share > 0 ? (int)ceil(fmin(share, 1) * width * EIGHTHS) : 0;

	for (int i = 0; i < width; i++, eighths -= EIGHTHS) {
		if (eighths > 0)
			put(look, screen.unicode ? parts[MIN(eighths, EIGHTHS)] : "#", 1);
		else
			put(STYLE_DIM, screen.unicode ? "·" : ".", 1);
	}
	screen.column++;
}

double screen_trend(enum style look, const struct trend *trend, int width)
{
	static const char *const levels[] = { "▁", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	static const char *const plain[] = { "_", ".", ":", "-", "=", "+", "*", "%", "#" };
	int first = TREND_SECONDS - MAX(MIN(width, TREND_SECONDS), 0);
	double highest = NAN;

	for (int i = first; i < TREND_SECONDS; i++)
		highest = fmax(highest, trend->values[i]);
	for (int i = first; i < TREND_SECONDS; i++) {
		double value = trend->values[i];
		int level = value > 0 ? (int)ceil(value / highest * EIGHTHS) : 0;

		if (isnan(value))
			screen.column++;
		else
			put(level ? look : STYLE_DIM, (screen.unicode ? levels : plain)[level], 1);
	}
	screen.column++;
	return highest;
}

void screen_end_row(void)
{
	screen.row++;
	screen.column = 0;
}
