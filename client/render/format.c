#include "render/format.h"

#include <string.h>
#include <wchar.h>
#include <wctype.h>

/* The length of the character at @text; 0 if it is bad or a control. */
static size_t next_character(const char *text, int *width)
{
	mbstate_t state = { 0 };
	wchar_t wide = 0;
	size_t length = mbrtowc(&wide, text, strnlen(text, 4), &state);

	*width = wcwidth(wide) < 0 ? 1 : wcwidth(wide);
	return length > 4 || iswcntrl(wide) ? 0 : length;
}

void make_printable(char *text)
{
	while (*text) {
		int width;
		size_t length = next_character(text, &width);

		if (!length)
			*text = '?';
		text += length ?: 1;
	}
}

size_t fit_columns(const char *text, size_t limit, size_t *width)
{
	size_t used = 0;

	for (*width = 0; text[used];) {
		int columns;
		size_t length = next_character(text + used, &columns);

		if (!length)
			columns = 1;
		if (*width + columns > limit)
			break;
		*width += columns;
		used += length ?: 1;
	}
	return used;
}
