/* words.h: figures as people read them. NAN, the unknown, is always "-". */
#pragma once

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
