#include "formats/line.h"

#include <ctype.h>

#include "common/text.h"
#include "kernel/pattern.h"

/* The kernel pads a thread's name to this. */
#define COMM_COLUMNS 16
/* The CPU column begins within this, even after an instance's name. */
#define PREFIX_LIMIT 200

static const char *back_over(const char *start, const char *at, const char *set)
{
	while (at > start && strchr(set, at[-1]))
		at--;
	return at;
}

static const char *back_over_spaces(const char *start, const char *at)
{
	while (at > start && at[-1] == ' ')
		at--;
	return at;
}

static bool scan_id(const char *at, uint32_t *id)
{
	uint64_t number = 0;
	bool good = scan_decimal(&at, &number) && number <= UINT32_MAX;

	*id = number;
	return good;
}

static void take_comm(const char *start, const char *end, char comm[EVENT_COMM_BYTES])
{
	/* trace-cmd puts "INSTANCE: " before the padded name. */
	if (*start != ' ' && end - start > COMM_COLUMNS + 1) {
		const char *colon = memmem(start, end - start - COMM_COLUMNS, ": ", 2);

		start = colon ? colon + 1 : start;
	}
	start = MIN(skip_spaces(start), end);
	text_copy(comm, EVENT_COMM_BYTES, start, end - start);
	if (!strcmp(comm, "<...>"))
		comm[0] = '\0';
}

/* "comm-pid (tgid)", read from its end, as a name may hold anything. */
static bool parse_task(const char *start, const char *at, struct trace_line *parts,
		       struct trace_event *event)
{
	event->tgid = 0;
	at = back_over_spaces(start, at);
	if (at > start && at[-1] == ')') {
		at = back_over(start, at - 1, "0123456789- ");
		if (at == start || at[-1] != '(')
			return false;
		scan_id(skip_spaces(at), &event->tgid);
		at = back_over_spaces(start, at - 1);
	}
	while (at > start && isdigit((unsigned char)at[-1]))
		at--;
	if (at == start || at[-1] != '-' || !scan_id(at, &event->pid))
		return false;
	take_comm(start, at - 1, parts->comm);
	event->comm = parts->comm;
	return true;
}

/* trace-cmd prints bare nanoseconds for clocks that it does not know, such as boot. */
static bool scan_time(const char **at, struct trace_event *event)
{
	uint64_t step = NS_PER_S;
	uint64_t whole;

	if (!scan_decimal(at, &whole))
		return false;
	event->time_ns = whole;
	event->resolution_ns = 1;
	if (scan_word(at, ".")) {
		if (whole >= INT64_MAX / NS_PER_S)
			return false;
		event->time_ns *= NS_PER_S;
		for (; step > 1 && isdigit((unsigned char)**at); ++*at)
			event->time_ns += (uint64_t)(**at - '0') * (step /= 10);
		event->resolution_ns = step;
	}
	return event->time_ns <= INT64_MAX && scan_word(at, ":");
}

static bool scan_flags_and_time(const char **at, struct trace_event *event)
{
	const char *flags = skip_spaces(*at);
	size_t length;

	event->in_interrupt = false;
	*at = flags;
	if (scan_time(at, event))
		return true;
	length = strcspn(flags, " ");
	if (length < 4 || length > 8)
		return false;
	event->in_interrupt = strchr("hHszZ", flags[2]) != NULL;
	*at = skip_spaces(flags + length);
	return scan_time(at, event);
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

static void take_name(const char *at, struct trace_line *parts)
{
	size_t length = strcspn(at, ":( ");

	if (at[length] == '(' && !strncmp(at, "sys_", 4)) {
		take_system_call(at, length, parts);
		return;
	}
	text_copy(parts->name, sizeof(parts->name), at, length);
	parts->text = skip_spaces(at + length + (at[length] == ':'));
}

static bool parse_around(const char *line, const char *bracket, struct trace_line *parts,
			 struct trace_event *event)
{
	const char *at = bracket + 1;
	uint64_t cpu;

	if (!scan_decimal(&at, &cpu) || cpu >= CPU_LIMIT || !scan_word(&at, "]") ||
	    !scan_flags_and_time(&at, event) || !parse_task(line, bracket, parts, event))
		return false;
	event->cpu = cpu;
	take_name(skip_spaces(at), parts);
	return true;
}

bool line_parse_event(const char *line, struct trace_line *parts, struct trace_event *event)
{
	if (*line == '#')
		return false;
	for (const char *at = line; (at = strchr(at, '[')) && at - line < PREFIX_LIMIT; at++)
		if (parse_around(line, at, parts, event))
			return true;
	return false;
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
	uint64_t kept;
	uint64_t written;

	line = skip_spaces(line);
	if (!scan_word(&line, "# entries-in-buffer/entries-written: ") ||
	    !scan_decimal(&line, &kept) || !scan_word(&line, "/") || !scan_decimal(&line, &written))
		return false;
	*whole = kept == written;
	return true;
}

bool line_is_header(const char *line)
{
	static const char *const starts[] = {
		"#", "cpus=", "version = ", "TRACE:", "capturing trace", "=> ",
	};

	line = skip_spaces(line);
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (scan_word(&line, starts[i]))
			return true;
	return !*line || (scan_word(&line, "CPU ") && strstr(line, " is empty"));
}
