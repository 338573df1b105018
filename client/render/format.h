/* format.h: text that fits a terminal. */
#pragma once

#include <stddef.h>

#include "common/words.h"

/* Replaces whatever a terminal would act on, or could not show, with "?". */
void make_printable(char *text);

/* The bytes of @text that fit in @limit columns; *@width is what they take. */
size_t fit_columns(const char *text, size_t limit, size_t *width);
