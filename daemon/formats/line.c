#include "formats/line.h"

#include "common/text.h"
#include "formats/line_task.h"
#include "kernel/pattern.h"

/* The CPU column begins within this, even after a log's prefix. */
#define PREFIX_LIMIT 400
#define JOINED_FLAGS 5
#define NO_BREAK_SPACE "\xc2\xa0"
#define ESCAPE '\033'

static bool is_digit(char byte)
{
	return (unsigned char)(byte - '0') < 10;
}

static bool scan_fraction(const char **at, struct trace_event *event)
{
	static const uint32_t steps[] = { 1000000000, 100000000, 10000000, 1000000, 100000,
					  10000,      1000,	 100,	   10,	    1 };
	const char *start = *at;
	uint64_t fraction = 0;
	size_t digits = scan_decimal(at, &fraction) ? *at - start : 0;

	if (digits >= ARRAY_SIZE(steps))
		return false;
	event->resolution_ns = steps[digits];
	event->time_ns = event->time_ns * NS_PER_S + fraction * steps[digits];
	return digits;
}

/* "1.000005:", "5:" or, in the latency format, "5us+:" with a mark for the delay after it. */
static bool scan_time(const char **at, struct trace_line *parts, struct trace_event *event)
{
	if (!scan_decimal(at, &event->time_ns))
		return false;
	event->resolution_ns = 1;
	parts->has_unit = **at != ':';
	if (**at == '.') {
		++*at;
		if (event->time_ns >= INT64_MAX / NS_PER_S || !scan_fraction(at, event))
			return false;
	} else if (scan_word(at, "us")) {
		if (event->time_ns >= INT64_MAX / NS_PER_US)
			return false;
		event->time_ns *= NS_PER_US;
		event->resolution_ns = NS_PER_US;
		*at += **at && **at != ':';
	}
	return event->time_ns <= INT64_MAX && *(*at)++ == ':';
}

/*
 * trace-cmd puts no space before a bare time of 12 digits or more. It has five flags, but under
 * -l it once had four, so there a fifth that is a digit may be the time's.
 */
static COLD const char *end_of_joined_flags(const char *flags, const struct trace_line *parts)
{
	bool is_sure = parts->layout == LAYOUT_FTRACE || flags[JOINED_FLAGS - 1] == '.';

	return is_sure && flags[2] != 'x' && strspn(flags + JOINED_FLAGS, "0123456789") >= 12 ?
		       flags + JOINED_FLAGS :
		       flags;
}

/* "d.h1." or, from `trace-cmd report -R`, "-0x9". */
static bool scan_flags(const char **at, const struct trace_line *parts, struct trace_event *event)
{
	const char *flags = *at;

	while ((unsigned char)**at > ' ')
		++*at;
	if (*at - flags > 8)
		*at = end_of_joined_flags(flags, parts);
	if (*at - flags < 3)
		return false;
	if (flags[2] == 'x')
		event->in_interrupt = strtoul(flags + 1, NULL, 16) & EVENT_FLAGS_IN_INTERRUPT;
	else
		event->in_interrupt = flags[2] != '.' && strchr("hHszZ", flags[2]);
	*at = skip_spaces(*at);
	return true;
}

/* "sys_ioctl(fd: 5)" is how the kernel prints the event sys_enter_ioctl. */
static void take_system_call(const char *at, size_t length, struct trace_line *parts)
{
	const char *arguments = at + length + 1;
	const char *end = strrchr(arguments, ')');

	snprintf(parts->name, sizeof(parts->name), "sys_enter_%.*s", (int)length - 4, at + 4);
	text_copy(parts->reworded, sizeof(parts->reworded), arguments, end ? end - arguments : 0);
	parts->text = parts->reworded;
}

static size_t name_length(const char *at)
{
	size_t length = 0;

	while (line_is_name_byte(at[length]))
		length++;
	return length;
}

/* Between time and name stand the "(+400)" of --ts-diff, and perf's period. */
static const char *skip_extras(const char *at)
{
	if (at[0] == '(' && at[1] == '+')
		return skip_spaces(at + strcspn(at, " "));
	return at[0] == '1' && at[1] == ' ' ? skip_spaces(at + 1) : at;
}

/* perf alone puts the system before the name. Where no name stands, parts->name stays empty. */
static void take_name(const char *at, struct trace_line *parts)
{
	size_t length = name_length(at);

	if (at[length] == ':' && line_is_name_byte(at[length + 1])) {
		parts->layout = LAYOUT_PERF;
		at += length + 1;
		length = name_length(at);
	}
	memset(parts->name, 0, sizeof(parts->name));
	parts->text = at;
	if (at[length] == ':') {
		memcpy(parts->name, at, MIN(length, sizeof(parts->name) - 1));
		parts->text = skip_spaces(at + length + 1);
	} else if (at[length] == '(' && !strncmp(at, "sys_", 4)) {
		take_system_call(at, length, parts);
	} else if (!strncmp(at, "PERF_RECORD_", 12)) {
		parts->layout = LAYOUT_PERF;
	}
}

/* @column is where the CPU's column begins, and @at its number. */
static bool parse_around(const char *line, const char *column, const char *at,
			 struct trace_line *parts, struct trace_event *event)
{
	uint64_t cpu;

	if (!scan_decimal(&at, &cpu) || cpu >= CPU_LIMIT)
		return false;
	event->cpu = cpu;
	event->in_interrupt = false;
	parts->layout = *column == '[' ? LAYOUT_FTRACE : LAYOUT_LATENCY;
	if (parts->layout == LAYOUT_FTRACE) {
		if (*at != ']')
			return false;
		at = skip_spaces(at + 1);
	}
	if ((!is_digit(*at) && !scan_flags(&at, parts, event)) || !scan_time(&at, parts, event))
		return false;
	take_name(skip_extras(skip_spaces(at)), parts);
	return line_parse_task(line, column, parts, event);
}

/* "comm-7   3d.h1.": the CPU has no brackets. */
static bool parse_latency(const char *line, struct trace_line *parts, struct trace_event *event)
{
	for (const char *at = line; (at = strchr(at, '-')) && at - line < PREFIX_LIMIT; at++) {
		const char *column = at + 1;

		while (is_digit(*column))
			column++;
		if (*column == ' ' && parse_around(line, column, skip_spaces(column), parts, event))
			return true;
	}
	return false;
}

bool line_parse_event(const char *line, struct trace_line *parts, struct trace_event *event)
{
	if (*line == '#')
		return false;
	for (const char *at = line; (at = strchr(at, '[')) && at - line < PREFIX_LIMIT; at++)
		if (parse_around(line, at, at + 1, parts, event))
			return true;
	return parse_latency(line, parts, event);
}

bool line_parse_perf_loss(const struct trace_line *parts, uint64_t *count)
{
	const char *at = parts->text;

	return scan_word(&at, "PERF_RECORD_LOST lost ") && scan_decimal(&at, count);
}

static size_t strip_colours(char *text, size_t length)
{
	char *out = memchr(text, ESCAPE, length);
	const char *end = text + length;

	if (!out)
		return length;
	for (const char *at = out; at < end;) {
		const char *last = at + 2;

		if (*at == ESCAPE && last < end && at[1] == '[') {
			while (last < end - 1 && (is_digit(*last) || *last == ';'))
				last++;
			if (*last == 'm' || *last == 'K') {
				at = last + 1;
				continue;
			}
		}
		*out++ = *at++;
	}
	return out - text;
}

size_t line_strip_styling(char *text, size_t length)
{
	const char *end = text + strip_colours(text, length);
	char *out = memchr(text, NO_BREAK_SPACE[0], end - text);

	if (!out)
		return end - text;
	for (const char *at = out; at < end; at++) {
		bool is_space = at + 1 < end && !memcmp(at, NO_BREAK_SPACE, 2);

		*out++ = (char)(is_space ? ' ' : *at);
		at += is_space;
	}
	return out - text;
}

bool line_parse_loss(const char *line, unsigned int *cpu, uint64_t *count)
{
	const char *at = strstr(line, "CPU:");
	uint64_t number;

	if (!at || !scan_word(&at, "CPU:") || !scan_decimal(&at, &number) || number >= CPU_LIMIT ||
	    !scan_word(&at, " ["))
		return false;
	*cpu = number;
	scan_word(&at, "LOST ");
	if (!scan_decimal(&at, count))
		*count = UNKNOWN;
	return !strncmp(skip_spaces(at), "EVENTS", 6);
}

bool line_parse_entries(const char *line, bool *whole)
{
	const char *at = strstr(line, "# entries-in-buffer/entries-written: ");
	uint64_t kept;
	uint64_t written;

	if (at)
		at = strchr(at, ':') + 2;
	else if (strstr(line, "# latency: ") && (at = strstr(line, " us, #")))
		at += strlen(" us, #");
	if (!at || !scan_decimal(&at, &kept) || !scan_word(&at, "/") ||
	    !scan_decimal(&at, &written))
		return false;
	*whole = kept == written;
	return true;
}

/* A frame of perf's call chains: a tab, an address and a symbol. */
static bool is_stack_frame(const char *line)
{
	const char *at = skip_spaces(line);
	size_t digits = strspn(at, "0123456789abcdef");

	return *line == '\t' && digits && (at[digits] == ' ' || !at[digits]) && !strstr(at, ": ");
}

bool line_is_header(const char *line)
{
	static const char *const starts[] = {
		"#", "cpus=", "version = ", "TRACE:", "capturing trace", "=> ",
	};
	const char *logged = strstr(line, ": #") ?: strstr(line, "] #");

	if (is_stack_frame(line) || (logged && (logged[3] == ' ' || !logged[3])))
		return true;
	line = skip_spaces(line);
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (scan_word(&line, starts[i]))
			return true;
	return !*line || (scan_word(&line, "CPU ") && strstr(line, " is empty"));
}
