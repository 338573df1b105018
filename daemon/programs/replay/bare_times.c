/*
 * The kernel prints bare numbers only for ticks. trace-cmd does so for the boot clock too, and
 * for any under --raw-ts, and does not name the clock. So its times are held against the events
 * that state nanoseconds themselves.
 */
#include "programs/replay/bare_times.h"

#include <math.h>

#include "common/text.h"
#include "formats/line.h"

/* "counter" steps by 1 for each event, and no machine traces one in so few nanoseconds. */
#define LEAST_MEAN_STEP_NS 50
/* Over less, the delay in tracing an event would pass for another rate. */
#define LEAST_INTERVAL_NS (2 * NS_PER_MS)
/* Some TSCs run at 1.09 GHz. */
#define AGREEING_ERROR 0.02
#define DIFFERING_ERROR 0.08
#define EXIT_SLOTS 64

struct moment {
	uint64_t stamp;
	uint64_t stated_ns;
};

struct vcpu_exit {
	uint32_t pid;
	uint64_t stamp;
};

struct evidence {
	uint64_t count, first, last;
	/* trace-cmd pads an event's name, and the kernel does not. */
	bool padded;
	struct moment vblank, timer;
	struct vcpu_exit exits[EXIT_SLOTS];
	/* Of the intervals whose length is stated. */
	unsigned int agreeing, differing;
};

static bool has(const char *head, size_t length, const char *word)
{
	return memmem(head, length, word, strlen(word));
}

/* 0 if @text has none. */
static uint64_t number_after(const char *text, const char *word)
{
	const char *at = strstr(text, word);
	uint64_t number;

	return at && scan_word(&at, word) && scan_decimal(&at, &number) ? number : 0;
}

static void compare(struct evidence *evidence, uint64_t stamps, uint64_t stated_ns)
{
	double error;

	if (stated_ns < LEAST_INTERVAL_NS)
		return;
	error = fabs(ratio(stamps, stated_ns) - 1);
	evidence->agreeing += error < AGREEING_ERROR;
	evidence->differing += error > DIFFERING_ERROR;
}

static void take_moment(struct evidence *evidence, struct moment *last, struct moment now)
{
	if (now.stated_ns < last->stated_ns + LEAST_INTERVAL_NS)
		return;
	if (last->stated_ns)
		compare(evidence, now.stamp - last->stamp, now.stated_ns - last->stated_ns);
	*last = now;
}

static void take_event(struct evidence *evidence, const struct trace_line *parts,
		       const struct trace_event *event)
{
	struct vcpu_exit *left = &evidence->exits[(uint32_t)event->pid % EXIT_SLOTS];
	uint64_t stamp = event->time_ns;

	if (!strcmp(parts->name, "drm_vblank_event"))
		take_moment(evidence, &evidence->vblank,
			    (struct moment){ stamp, number_after(parts->text, " time=") });
	else if (!strcmp(parts->name, "hrtimer_expire_entry"))
		take_moment(evidence, &evidence->timer,
			    (struct moment){ stamp, number_after(parts->text, " now=") });
	else if (!strcmp(parts->name, "kvm_exit"))
		*left = (struct vcpu_exit){ event->pid, stamp };
	else if (!strcmp(parts->name, "kvm_vcpu_wakeup") && left->stamp && left->pid == event->pid)
		compare(evidence, stamp - left->stamp, number_after(parts->text, " time "));
}

static void take_line(struct evidence *evidence, const char *line)
{
	char padded[EVENT_NAME_BYTES + 4];
	struct trace_line parts;
	struct trace_event event;

	if (!line_parse_event(line, &parts, &event))
		return;
	if (!evidence->count++)
		evidence->first = event.time_ns;
	evidence->last = MAX(evidence->last, event.time_ns);
	snprintf(padded, sizeof(padded), " %s:  ", parts.name);
	evidence->padded |= parts.name[0] && strstr(line, padded);
	take_event(evidence, &parts, &event);
}

enum bare_times bare_times_examine(const char *head, size_t length)
{
	struct evidence evidence = { 0 };
	const char *end;

	if (has(head, length, BARE_TIMES_BANNER))
		return BARE_NS;
	for (const char *at = head; (end = memchr(at, '\n', head + length - at)); at = end + 1) {
		char line[EVENT_LINE_BYTES];

		text_copy(line, sizeof(line), at, end - at);
		line[line_strip_styling(line, strlen(line))] = '\0';
		take_line(&evidence, line);
	}
	if (has(head, length, "# tracer: ") ||
	    !(evidence.padded || has(head, MIN(length, 4096), "cpus=")))
		return BARE_TICKS;
	if (evidence.count > 1 &&
	    evidence.last - evidence.first < (evidence.count - 1) * LEAST_MEAN_STEP_NS)
		return BARE_TICKS;
	/* arm64 has no clock of cycles. */
	if (has(head, length, "HSR_EC: ") || has(head, length, " esr_ec="))
		return BARE_NS;
	/* A preempted vCPU or a suspend makes an interval differ; only chance makes one agree. */
	if (evidence.agreeing && evidence.agreeing * 4 >= evidence.differing)
		return BARE_NS;
	return evidence.differing ? BARE_TICKS : BARE_EITHER;
}
