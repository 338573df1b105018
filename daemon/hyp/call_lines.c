#include "hyp/call_lines.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "common/text.h"
#include "hyp/text.h"

/* A call must be replayed before its stay, whose time may be cut or a little behind. */
#define LEAD_NS (2 * NS_PER_US)
#define CALL_LIMIT_NS (3600 * NS_PER_S)

static PRINTF(4, 5) void tap(const struct environment *environment, struct hyp_event event,
			     uint64_t order_ns, const char *format, ...)
{
	char body[HYP_CALL_LINE_BYTES], line[HYP_CALL_LINE_BYTES + 48];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(body, sizeof(body), format, arguments);
	va_end(arguments);
	event.type = HYP_CALL_LINE;
	event.name = body;
	event.name_length = strlen(body);
	environment->tap(environment->tap_owner, order_ns, line,
			 hyp_text_print(&event, line, sizeof(line)));
}

void call_line_tap(const struct environment *environment, const struct hypercall *call)
{
	const struct interval time = call->time;
	char process[VM_NAME_BYTES];

	if (!environment->tap)
		return;
	text_clean(process, sizeof(process), call->process, strlen(call->process));
	tap(environment, (struct hyp_event){ .time_ns = time.from_ns, .cpu = call->cpu },
	    time.from_ns - MIN(time.from_ns, LEAD_NS),
	    "hypercall id=%u call_ns=%" PRIu64 " pid=%u tid=%u function=%s process=%s",
	    call->number, time.to_ns - time.from_ns, call->pid, call->tid, call->function, process);
}

void call_line_tap_names(const struct environment *environment, const struct hypercall_names *names,
			 uint64_t time_ns)
{
	/* Ahead of all events, some of which may be from before the recording was asked for. */
	for (unsigned int id = 0; environment->tap && id < HYPERCALL_NUMBER_LIMIT; id++)
		if (hypercall_name(names, id))
			tap(environment, (struct hyp_event){ .time_ns = time_ns }, 0,
			    "hypercall_name id=%u name=%s", id, hypercall_name(names, id));
}

void call_line_tap_loss(const struct environment *environment, uint64_t count, uint64_t time_ns)
{
	if (environment->tap)
		tap(environment, (struct hyp_event){ .time_ns = time_ns }, time_ns,
		    "hypercall_lost count=%" PRIu64, count);
}

/* The value of the next word, which must be KEY=VALUE; the last one may hold spaces. */
static char *take_value(char **rest, const char *key, bool last)
{
	char *word = strsep(rest, last ? "" : " ");
	size_t length = strlen(key);

	return word && !strncmp(word, key, length) && word[length] == '=' ? word + length + 1 :
									    NULL;
}

/* UNKNOWN unless it is a number below @bound. */
static uint64_t take_number(char **rest, const char *key, uint64_t bound)
{
	const char *text = take_value(rest, key, false);
	char *end;
	uint64_t number = text ? strtoull(text, &end, 10) : UNKNOWN;

	return text && end > text && !*end && number < bound ? number : UNKNOWN;
}

static bool take_call(struct hyp_model *model, const struct hyp_event *event, char *rest)
{
	uint64_t number = take_number(&rest, "id", HYPERCALL_NUMBER_LIMIT);
	uint64_t call_ns = take_number(&rest, "call_ns", CALL_LIMIT_NS);
	uint64_t pid = take_number(&rest, "pid", INT32_MAX);
	uint64_t tid = take_number(&rest, "tid", INT32_MAX);
	const char *function = take_value(&rest, "function", false);
	const char *process = take_value(&rest, "process", true);

	if ((number | call_ns | pid | tid) == UNKNOWN || !function || !function[0] || !process ||
	    event->time_ns > INT64_MAX)
		return false;
	hypercalls_add(hyp_model_calls(model),
		       &(struct hypercall){ { event->time_ns, event->time_ns + call_ns },
					    number,
					    event->cpu,
					    tid,
					    pid,
					    function,
					    process });
	return true;
}

static bool take_name(struct hypercall_names *names, char *rest)
{
	uint64_t number = take_number(&rest, "id", HYPERCALL_NUMBER_LIMIT);
	const char *name = take_value(&rest, "name", false);

	if (number == UNKNOWN || !name)
		return false;
	TEXT_SET(names->names[number], name);
	return true;
}

bool call_line_take(struct hyp_model *model, const struct hyp_event *event)
{
	char body[HYP_CALL_LINE_BYTES], *rest = body;
	const char *kind;
	uint64_t lost;

	text_copy(body, sizeof(body), event->name, event->name_length);
	kind = strsep(&rest, " ");
	if (!strcmp(kind, "hypercall"))
		return take_call(model, event, rest);
	if (!strcmp(kind, "hypercall_name"))
		return take_name(&model->tally.names, rest);
	lost = take_number(&rest, "count", 1ULL << 48);
	model->lost_calls += lost == UNKNOWN ? 0 : lost;
	return lost != UNKNOWN;
}
