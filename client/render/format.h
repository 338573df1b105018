/* format.h: figures as people read them. NAN, the unknown, is always "-". */
#pragma once

#include <stddef.h>

/* Returned by value, so `format_count(n).text` lasts to the end of its statement. */
struct word {
	char text[32];
};

/* Three digits and a unit: "850ns", "14.9ms", "2.00s", "3h05m". */
struct word format_duration(double ns);
/* "7,581,461"; from ten million up "12.3M". */
struct word format_count(double count);
/* "0.25", "59.9", "1,204". */
struct word format_rate(double per_second);
/* "12.3%"; a share that is not 0 never shows as 0. */
struct word format_share(double share);
struct word format_bytes(double bytes);
/* With no separators: a CPU, a pid. */
struct word format_id(double number);
/* "14:02:11.204"; without @wall_offset_ns, as in a replay, "884.283046". */
struct word format_time(double time_ns, double wall_offset_ns);

/* Replaces whatever a terminal would act on, or could not show, with "?". */
void make_printable(char *text);

/* The bytes of @text that fit in @limit columns; *@width is what they take. */
size_t fit_columns(const char *text, size_t limit, size_t *width);
