/* A name may hold anything, and a log may have put anything before it, so this reads backwards. */
#include "formats/line_task.h"

#include "common/text.h"
#include "kernel/pattern.h"

/* The longest name that the kernel keeps. It pads it to one column more. */
#define COMM_LENGTH 15

static bool is_digit(char byte)
{
	return (unsigned char)(byte - '0') < 10;
}

static const char *back_over_spaces(const char *start, const char *at)
{
	while (at > start && at[-1] == ' ')
		at--;
	return at;
}

/* Moves *@at back over a number. */
static bool scan_id_back(const char *start, const char **at, uint32_t *id)
{
	const char *digits = *at;
	uint64_t number = 0;
	bool good;

	while (digits > start && is_digit(digits[-1]))
		digits--;
	*at = digits;
	good = scan_decimal(&digits, &number) && number <= UINT32_MAX;
	*id = number;
	return good;
}

/* True if @at follows padding, or the end of "unit[7]: ", "[ 1.5] ", "> " or "12:00:00Z ". */
static bool follows_prefix(const char *start, const char *at)
{
	const char *word = at - 1;

	if (at[-1] != ' ')
		return at[-1] == '\t';
	if (word == start || strchr(" :]>|", word[-1]))
		return word > start;
	for (; word > start + 2 && word[-1] != ' '; word--)
		if (is_digit(word[-1]) && word[-2] == ':' && is_digit(word[-3]))
			return true;
	return false;
}

/* A journal, a mail's quoting or trace-cmd's "INSTANCE: " may stand before the name. */
static const char *skip_prefix(const char *start, const char *end)
{
	for (const char *at = end - 1; at > start && end - at <= COMM_LENGTH; at--)
		if (follows_prefix(start, at))
			return at;
	return start;
}

static void take_comm(const char *line, const char *end, struct trace_line *parts)
{
	const char *start = MIN(skip_spaces(line), end);
	bool is_alone = parts->layout == LAYOUT_LATENCY ?
				end - start <= LINE_LATENCY_COMM_LENGTH :
				start > line && end - start <= COMM_LENGTH;
	size_t length;

	if (!is_alone)
		start = skip_prefix(start, end);
	length = MIN((size_t)(end - start), sizeof(parts->comm) - 1);
	if (length == 5 && !memcmp(start, "<...>", 5))
		length = 0;
	*(char *)mempcpy(parts->comm, start, length) = '\0';
}

/* "comm-pid (tgid)" */
static bool parse_ftrace(const char *start, const char *at, struct trace_line *parts,
			 struct trace_event *event)
{
	if (at > start && at[-1] == ')') {
		const char *open = memrchr(start, '(', at - start);

		if (!open || strspn(open + 1, "0123456789- ") != (size_t)(at - open - 2))
			return false;
		at--;
		scan_id_back(start, &at, &event->tgid);
		at = back_over_spaces(start, open);
	}
	if (!scan_id_back(start, &at, &event->pid) || at == start || at[-1] != '-')
		return false;
	take_comm(start, at - 1, parts);
	return true;
}

/* perf has no id for a thread that is ending, and prints -1. */
static bool scan_perf_id_back(const char *start, const char **at, uint32_t *id)
{
	if (!scan_id_back(start, at, id) || *at == start)
		return false;
	if ((*at)[-1] == '-') {
		--*at;
		*id = 0;
	}
	return *at > start;
}

/* "comm tid" or "comm pid/tid". A thread of no known name is ":tid". */
static bool parse_perf(const char *start, const char *at, struct trace_line *parts,
		       struct trace_event *event)
{
	if (!scan_perf_id_back(start, &at, &event->pid))
		return false;
	if (at[-1] == '/') {
		at--;
		if (!scan_perf_id_back(start, &at, &event->tgid))
			return false;
	}
	if (at[-1] != ' ')
		return false;
	take_comm(start, back_over_spaces(start, at), parts);
	if (parts->comm[0] == ':' && (is_digit(parts->comm[1]) || parts->comm[1] == '-'))
		parts->comm[0] = '\0';
	else if (!event->pid)
		TEXT_SET(parts->comm, "<idle>");
	return true;
}

bool line_parse_task(const char *start, const char *end, struct trace_line *parts,
		     struct trace_event *event)
{
	event->tgid = 0;
	event->comm = parts->comm;
	return (parts->layout == LAYOUT_PERF ? parse_perf : parse_ftrace)(
		start, back_over_spaces(start, end), parts, event);
}
