#include "status.h"

#include <string.h>

#include "common/util.h"
#include "connection.h"
#include "render/format.h"
#include "render/output.h"
#include "reply.h"

static enum style style_of(const char *state)
{
	if (strcmp(state, "running") == 0)
		return STYLE_GOOD;
	if (strcmp(state, "degraded") == 0)
		return STYLE_WARNING;
	return strcmp(state, "unavailable") == 0 ? STYLE_BAD : STYLE_DIM;
}

static void print_notes(const json_t *object, const char *reason_head, const char *remedy_head)
{
	if (reply_text(object, "reason", NULL))
		print_wrapped(reason_head, 0, reply_text(object, "reason", NULL));
	if (reply_text(object, "remedy", NULL))
		print_wrapped(remedy_head, 0, reply_text(object, "remedy", NULL));
}

void print_state(const char *title, const json_t *collector)
{
	const char *state = reply_text(collector, "state", "unknown");

	printf("%s%s%s: %s%s%s\n", style(STYLE_BOLD), title, style(STYLE_PLAIN),
	       style(style_of(state)),
	       strcmp(state, "not_applicable") == 0 ? "not applicable" : state, style(STYLE_PLAIN));
	if (reply_text(collector, "provider", NULL))
		print_wrapped("  From:   ", 0, reply_text(collector, "provider", NULL));
	print_notes(collector, "  Why:    ", "  Remedy: ");
}

static void print_cuts(const json_t *budget)
{
	static const struct {
		const char *duty, *cut, *whole;
	} cuts[] = {
		{ "hyp_duty", "the hypervisor's stays are", "KVM's exits and waits are" },
		{ "fence_duty", "signals, jobs and finished waits are", "frames and hangs are" },
		{ "etm_duty", "instructions are", NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cuts); i++) {
		double duty = reply_number(budget, cuts[i].duty);

		if (duty < 1)
			print_paragraph("To keep within %s of a CPU, %s traced %s of the "
					"time%s%s%s. See [budget] in hyptraced.conf(5).",
					format_share(reply_number(budget, "cpu_share")).text,
					cuts[i].cut, format_share(duty).text,
					cuts[i].whole ? "; " : "", cuts[i].whole ?: "",
					cuts[i].whole ? " always followed" : "");
	}
}

void print_origin(const json_t *reply)
{
	struct word uptime = format_duration(reply_number(reply, "daemon.uptime_ns"));

	if (reply_text(reply, "daemon.capture", NULL))
		print_paragraph("Replay of %s: %s", reply_text(reply, "daemon.capture", NULL),
				uptime.text);
	else
		print_paragraph("%s, Linux %s: watched for %s, using %s and %s of CPU",
				reply_text(reply, "host.name", "?"),
				reply_text(reply, "host.kernel", "?"), uptime.text,
				format_bytes(reply_number(reply, "daemon.resident_bytes")).text,
				format_duration(reply_number(reply, "daemon.cpu_ns")).text);
	print_cuts(reply_get(reply, "daemon.budget"));
	print_notes(reply_get(reply, "daemon"), "", "Remedy: ");
}

static void print_source(const json_t *source, const json_t *collector)
{
	bool is_told = json_equal(reply_get(source, "reason"), reply_get(collector, "reason"));
	double events = reply_number(source, "events");
	char head[96];

	snprintf(head, sizeof(head), "  %-18s %-8s", reply_text(source, "source", "?"),
		 reply_text(source, "state", "?"));
	if (events > 0)
		snprintf(head + strlen(head), sizeof(head) - strlen(head), " %9s  ",
			 format_count(events).text);
	if (reply_text(source, "provider", NULL) || events > 0) {
		print_wrapped(head, 41, reply_text(source, "provider", ""));
		if (!is_told || !reply_text(source, "reason", NULL))
			print_notes(source, "      ", "      Remedy: ");
	} else if (is_told) {
		printf("  %-18s %s\n", reply_text(source, "source", "?"),
		       reply_text(source, "state", "?"));
	} else {
		print_wrapped(head, 30, reply_text(source, "reason", ""));
		if (reply_text(source, "remedy", NULL))
			print_wrapped("      Remedy: ", 0, reply_text(source, "remedy", NULL));
	}
}

static int run(const struct invocation *invocation)
{
	json_auto_t *reply = call_once(&invocation->target, "Status", NULL);
	json_t *collector, *source;
	size_t i, j;

	if (!reply)
		return EXIT_FAILURE;
	if (invocation->json) {
		print_json(reply);
		return EXIT_SUCCESS;
	}
	print_origin(reply);
	json_array_foreach(reply_get(reply, "collectors"), i, collector) {
		putchar('\n');
		print_state(reply_text(collector, "collector", "?"), collector);
		json_array_foreach(reply_get(collector, "sources"), j, source)
			print_source(source, collector);
	}
	return EXIT_SUCCESS;
}

const struct verb status_verb = {
	.name = "status",
	.usage = "",
	.summary = "What each collector reads, or why it cannot",
	.description = "Shows each collector's state and provider, and each of its sources as "
		       "missing, silent or flowing. A fault comes with its reason and remedy.\n"
		       "The states are running, degraded (works, but less well than this machine "
		       "allows), off (in the configuration), not applicable (no such hardware, "
		       "which is healthy) and unavailable (should work and does not).",
	.run = run,
};
