#include "render/overlap.h"

#include <math.h>
#include <string.h>

#include "render/format.h"
#include "render/hint.h"
#include "render/output.h"
#include "reply.h"

#define LIST_LIMIT 32
#define NAMED_SHARES 3

struct number_list {
	json_int_t numbers[LIST_LIMIT];
	size_t count;
	char text[LIST_LIMIT * 12];
};

struct sentence {
	char text[1024];
};

static PRINTF(2, 3) void say(struct sentence *sentence, const char *format, ...)
{
	size_t used = strlen(sentence->text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(sentence->text + used, sizeof(sentence->text) - used, format, arguments);
	va_end(arguments);
}

static void list_add(struct number_list *list, const json_t *value, json_int_t least)
{
	json_int_t number = json_integer_value(value);
	size_t used = strlen(list->text);

	for (size_t i = 0; i < list->count; i++)
		if (list->numbers[i] == number)
			return;
	if (!json_is_integer(value) || number < least || list->count == LIST_LIMIT)
		return;
	list->numbers[list->count++] = number;
	snprintf(list->text + used, sizeof(list->text) - used, "%s%lld", used ? "," : "", number);
}

static json_t *ask(struct connection *connection, json_t *from_ns, json_t *to_ns, const char *cpus,
		   const char *tids)
{
	json_t *overlap;

	connection_set_quiet(connection, true);
	overlap = connection_call(connection, "Overlap",
				  json_pack("{s:O?, s:O?, s:s, s:s}", "from_ns", from_ns, "to_ns",
					    to_ns, "cpus", cpus, "tids", tids));
	connection_set_quiet(connection, false);
	return overlap;
}

/* From when the frame was committed or due, which is the time that the recorder keeps. */
static json_t *start_of(const json_t *why)
{
	const char *key = reply_number(why, "commit_ns") < reply_number(why, "due_ns") ?
				  "commit_ns" :
				  "due_ns";

	return reply_get(why,
			 reply_number(why, key) > reply_number(why, "start_ns") ? key : "start_ns");
}

json_t *overlap_fetch(struct connection *connection, const json_t *why)
{
	struct number_list cpus = {}, tids = {};
	json_t *step;
	size_t i;

	json_array_foreach(reply_get(why, "path"), i, step) {
		list_add(&cpus, reply_get(step, "cpu"), 0);
		list_add(&tids, reply_get(step, "tid"), 1);
	}
	return ask(connection, start_of(why), reply_get(why, "end_ns"), cpus.text, tids.text);
}

static void say_shares(struct sentence *sentence, const json_t *shares)
{
	for (size_t i = 0; i < json_array_size(shares) && i < NAMED_SHARES; i++)
		say(sentence, "%s%s %s", i ? ", " : "",
		    reply_text(json_array_get(shares, i), "name", "unnamed"),
		    format_duration(reply_number(json_array_get(shares, i), "time_ns")).text);
}

static void say_stays(struct sentence *sentence, const json_t *overlap)
{
	const json_t *cpus = reply_get(overlap, "cpus");
	bool complete = json_is_true(reply_get(overlap, "hyp_complete"));
	double stays = reply_number(overlap, "stays");

	if (isnan(stays) || (!stays && !complete)) {
		say(sentence, "hypervisor stays are %s.",
		    isnan(stays) ? "not traced" : "unknown for that time");
		return;
	}
	say(sentence, "%s%s hypervisor stay%s on %s", complete ? "" : "at least ",
	    stays ? format_count(stays).text : "no", stays == 1 ? "" : "s",
	    json_array_size(cpus) ? "CPU" : "any CPU");
	for (size_t i = 0; i < json_array_size(cpus); i++)
		say(sentence, "%s %s", i ? "," : "",
		    format_id(reply_number(json_array_get(cpus, i), "cpu")).text);
	if (stays) {
		say(sentence, ", for %s (", format_duration(reply_number(overlap, "hyp_ns")).text);
		say_shares(sentence, reply_get(overlap, "reasons"));
	}
	say(sentence, stays ? ")." : ".");
	if (json_array_size(reply_get(overlap, "guests"))) {
		say(sentence, " Guests ran there: ");
		say_shares(sentence, reply_get(overlap, "guests"));
		say(sentence, ".");
	}
}

static void say_waits(struct sentence *sentence, const json_t *threads)
{
	size_t unknown = 0, waited = 0;
	json_t *thread;
	size_t i;

	json_array_foreach(threads, i, thread) {
		unknown += isnan(reply_number(thread, "wait_ns"));
		if (!(reply_number(thread, "wait_ns") > 0))
			continue;
		waited++;
		say(sentence, " %s[%s] waited %s for a CPU, behind %s.",
		    reply_text(thread, "name", "?"), format_id(reply_number(thread, "tid")).text,
		    format_duration(reply_number(thread, "wait_ns")).text,
		    reply_text(thread, "behind", "?"));
	}
	if (unknown && unknown == json_array_size(threads))
		say(sentence, " Waits for a CPU were not traced.");
	else if (unknown)
		say(sentence, " The waits of %zu of its %zu threads for a CPU were not traced.",
		    unknown, json_array_size(threads));
	else if (!waited && json_array_size(threads))
		say(sentence, " Its threads did not wait for a CPU.");
}

void overlap_print(const json_t *overlap)
{
	struct sentence sentence = {};

	if (!overlap)
		return;
	say_stays(&sentence, overlap);
	say_waits(&sentence, reply_get(overlap, "threads"));
	print_wrapped("Overlapped: ", 0, sentence.text);
}

static void say_stall(struct sentence *sentence, const json_t *stall)
{
	const char *kind = reply_text(stall, "span.kind", "");
	const char *reason = reply_text(stall, "span.label", "unknown");
	double rest_ns = reply_number(stall, "span.duration_ns") - reply_number(stall, "stall_ns");

	say(sentence, "thread %s ", format_id(reply_number(stall, "span.pid")).text);
	if (!strcmp(kind, "long_wait"))
		say(sentence, "was ready to run, and waited that long for CPU");
	else if (!strcmp(kind, "long_exit"))
		say(sentence,
		    "left the guest for %s, and the host took that long to handle it on CPU",
		    reason);
	else
		say(sentence, "stayed that long in the hypervisor, for %s, on CPU", reason);
	say(sentence, " %s.", format_id(reply_number(stall, "span.cpu")).text);
	if (rest_ns > 0)
		say(sentence, " It was halted or without a CPU for %s more.",
		    format_duration(rest_ns).text);
}

static void print_stall(const json_t *stall, const char *name, const struct target *target)
{
	bool live = !isnan(reply_number(stall, "wall_offset_ns"));
	struct sentence cause = {};

	print_paragraph("%s stalled for %s at %s, the worst of %s in %s.",
			reply_text(stall, "span.process", name),
			format_duration(reply_number(stall, "stall_ns")).text,
			format_time(reply_number(stall, "span.start_ns"),
				    reply_number(stall, "wall_offset_ns"))
				.text,
			format_count(reply_number(stall, "stalls")).text,
			live ? "memory from the last minute" : "memory at the capture's end");
	say_stall(&cause, stall);
	print_wrapped("Cause: ", 0, cause.text);
	overlap_print(json_object_get(stall, "overlapped"));
	putchar('\n');
	if (live)
		PRINT_HINT(target, "export", "--last", "1min", "-o", "stall.pftrace");
	else
		PRINT_HINT(target, "export", "-o", "stall.pftrace");
}

int why_vm(const struct invocation *invocation, const char *name)
{
	CLEANUP(connection_cleanup)
	struct connection *connection = connection_new(&invocation->target);
	json_t *parameters = json_pack("{s:s}", "vm", name);
	struct number_list cpus = {};
	json_auto_t *stall = NULL;

	if (!parameters)
		return fail_usage(invocation, "a VM's name must be UTF-8");
	stall = connection_call(connection, "Stall", parameters);
	if (!stall)
		return EXIT_FAILURE;
	list_add(&cpus, reply_get(stall, "span.cpu"), 0);
	json_object_set_new(stall, "overlapped",
			    ask(connection, reply_get(stall, "span.start_ns"),
				reply_get(stall, "span.end_ns"), cpus.text, ""));
	if (invocation->json)
		print_json(stall);
	else
		print_stall(stall, name, &invocation->target);
	return EXIT_SUCCESS;
}
