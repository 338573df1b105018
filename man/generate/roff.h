/* roff.h: the little of a manual page's markup that the reference needs. */
#pragma once

#include "common/util.h"

void roff_begin(FILE *out, const char *name, int section, const char *summary);
void roff_end(FILE *out);

/* Plain text, escaped, as one line; a newline in it begins a new paragraph. */
PRINTF(2, 3) void roff_text(FILE *out, const char *format, ...);

/* Begins an entry of a list: @term in bold, then @detail, which may be NULL, in italics. */
void roff_term(FILE *out, const char *term, const char *detail);
