#include "kernel/event.h"

#include "common/text.h"
#include "kernel/pattern.h"

const struct event_shape gap_shape = {
	"hyptraced",
	"hyptraced_gap",
	0,
	"domain=%s lost=%d",
	{ { "domain", GAP_DOMAIN }, { "lost", GAP_LOST } },
	SHAPE_MADE_UP,
};

size_t trace_event_print(const struct trace_event *event, char line[EVENT_LINE_BYTES])
{
	char comm[EVENT_COMM_BYTES] = "<...>";
	char tgid[16] = "-------";
	size_t length;

	if (event->comm && *event->comm)
		text_clean(comm, sizeof(comm), event->comm, strlen(event->comm));
	if (event->tgid)
		snprintf(tgid, sizeof(tgid), "%7u", event->tgid);
	/* The space first keeps a thread named "#" from making the line a comment. */
	length = snprintf(line, EVENT_LINE_BYTES,
			  " %15s-%-7u (%s) [%03u] ..%c.. %5llu.%09llu: %s: ", comm, event->pid,
			  tgid, event->cpu, event->in_interrupt ? 'h' : '.',
			  event->time_ns / NS_PER_S, event->time_ns % NS_PER_S, event->shape->name);
	return length + pattern_print(event, line + length, EVENT_LINE_BYTES - length);
}

void trace_tap_event(const struct environment *environment, const struct trace_event *event)
{
	char line[EVENT_LINE_BYTES];

	if (environment->tap)
		environment->tap(environment->tap_owner, event->time_ns, line,
				 trace_event_print(event, line));
}

void trace_tap_gap(const struct environment *environment, const char *domain, unsigned int cpu,
		   uint64_t count, uint64_t time_ns)
{
	struct trace_event event = { .shape = &gap_shape, .time_ns = time_ns, .cpu = cpu };

	event_set_text(&event, GAP_DOMAIN, domain);
	event_set_number(&event, GAP_LOST, count);
	trace_tap_event(environment, &event);
}
