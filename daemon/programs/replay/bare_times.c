/*
 * The kernel prints bare numbers only for ticks. trace-cmd does so for the boot clock too,
 * and does not name the clock. On arm64 the only other that it prints so is "counter".
 */
#include "programs/replay/bare_times.h"

#include "common/text.h"
#include "formats/line.h"

/* "counter" steps by 1 for each event, and no machine traces one in so few nanoseconds. */
#define LEAST_MEAN_STEP_NS 50

static bool has(const char *head, size_t length, const char *word)
{
	return memmem(head, length, word, strlen(word));
}

static bool steps_like_time(const char *head, size_t length)
{
	uint64_t first = 0, last = 0, count = 0;
	const char *end;

	for (const char *at = head; (end = memchr(at, '\n', head + length - at)); at = end + 1) {
		char line[EVENT_LINE_BYTES];
		struct trace_line parts;
		struct trace_event event;

		text_copy(line, sizeof(line), at, end - at);
		if (!line_parse_event(line, &parts, &event))
			continue;
		first = count++ ? first : event.time_ns;
		last = MAX(last, event.time_ns);
	}
	return last - first > count * LEAST_MEAN_STEP_NS;
}

bool bare_times_are_ns(const char *head, size_t length)
{
	bool is_arm64 = has(head, length, "HSR_EC: ") || has(head, length, " esr_ec=");

	return has(head, length, BARE_TIMES_BANNER) ||
	       (has(head, MIN(length, 4096), "cpus=") && is_arm64 && steps_like_time(head, length));
}
