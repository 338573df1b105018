#include <string.h>

#include "connection.h"
#include "render/domain.h"
#include "render/format.h"
#include "render/output.h"
#include "reply.h"

static const struct domain *const domains[] = { &hyp_domain, &fence_domain, &etm_domain,
						&incidents_domain };

/* NULL unless exactly one was named. */
static const struct domain *chosen_domain(const struct invocation *invocation)
{
	const struct domain *chosen = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(domains); i++) {
		if (!option_value(invocation, domains[i]->option))
			continue;
		if (chosen)
			return NULL;
		chosen = domains[i];
	}
	return chosen;
}

static void print_missed(double missed, bool json)
{
	if (json)
		printf("{\"kind\":\"missed\",\"values\":{\"spans\":%.0f}}\n", missed);
	else
		printf("%s... %s records missed: this reader fell behind%s\n", style(STYLE_WARNING),
		       format_count(missed).text, style(STYLE_PLAIN));
}

static void print_batch(const struct domain *domain, const json_t *batch, bool json)
{
	json_t *span;
	size_t i;

	if (reply_number(batch, "missed") > 0)
		print_missed(reply_number(batch, "missed"), json);
	json_array_foreach(reply_get(batch, "spans"), i, span) {
		if (json)
			print_json_line(span);
		else
			domain->print_span(span, reply_number(batch, "wall_offset_ns"));
	}
}

/* Else an empty stream would look like a quiet machine. False if the call failed. */
static bool warn_if_idle(struct connection *connection, const struct domain *domain)
{
	json_auto_t *status = connection_call(connection, "Status", NULL);
	json_t *collector;
	size_t i;

	json_array_foreach(reply_get(status, "collectors"), i, collector)
		if (strcmp(reply_text(collector, "collector", ""), domain->name) == 0 &&
		    !reply_is_collecting(collector))
			fail("nothing to stream: %s",
			     reply_text(collector, "reason", "see status"));
	return status;
}

static bool follow(struct connection *connection, const struct domain *domain, bool json)
{
	bool continues = true;

	for (bool first = true; continues; first = false) {
		json_auto_t *batch = connection_receive(connection, &continues);

		if (!batch)
			return false;
		if (first && !json)
			printf("%s%s%s\n", style(STYLE_DIM), domain->stream_titles,
			       style(STYLE_PLAIN));
		print_batch(domain, batch, json);
		if (fflush(stdout) != 0)
			return false;
	}
	return true;
}

static int run(const struct invocation *invocation)
{
	CLEANUP(connection_cleanup)
	struct connection *connection = connection_new(&invocation->target);
	const struct domain *domain = chosen_domain(invocation);
	json_auto_t *parameters = NULL;
	bool live = !invocation->target.file;
	uint64_t min_ns;

	if (!domain)
		return fail_usage(invocation, "name one of --hyp, --fences, --etm and --incidents");
	if (!live && domain == &incidents_domain)
		return fail_usage(invocation,
				  "a capture has no incidents; only the daemon saves them");
	min_ns =
		invocation->json || option_value(invocation, "reason") ? 0 : domain->default_min_ns;
	if (!option_duration(invocation, "min", &min_ns))
		return EXIT_USAGE;

	parameters = json_pack(
		"{s:s, s:I, s:b, s:s?, s:s?, s:s?, s:s?}", "domain", domain->name, "min_ns",
		(json_int_t)min_ns, "history", option_value(invocation, "history") != NULL,
		"process", option_value(invocation, "process"), "device",
		option_value(invocation, "device"), "track", option_value(invocation, "timeline"),
		"reason", option_value(invocation, "reason"));
	if (!parameters)
		return fail_usage(invocation, "a name to filter by must be UTF-8");
	/* A replay knows its collectors' states only at its end. */
	if ((live && !warn_if_idle(connection, domain)) ||
	    !connection_send(connection, "Stream", json_incref(parameters), true) ||
	    !follow(connection, domain, invocation->json) ||
	    (!live && !warn_if_idle(connection, domain)))
		return EXIT_FAILURE;
	return EXIT_SUCCESS;
}

static const struct option_spec options[] = {
	{ "hyp", NULL, "Hypervisor stays, guest runs and gaps, with a summary of each second." },
	{ "fences", NULL, "Jobs, waits and frames, as their chains complete." },
	{ "etm", NULL, "Windows of instruction trace." },
	{ "incidents", NULL, "Incidents, as the flight recorder saves them." },
	{ "min", "DURATION",
	  "Only what lasted this long. For people, --hyp has 1ms unless told; JSON has "
	  "everything." },
	{ "process", "NAME", "Only this process, VM or thread number." },
	{ "reason", "NAME", "Only this reason, hypercall, SMC or event, however short." },
	{ "device", "NAME", "Only this device." },
	{ "timeline", "NAME", "Only this ring, timeline or CRTC." },
	{ "history", NULL, "Begin with what is still in the daemon's memory." },
	{ 0 },
};

const struct verb stream_verb = {
	.name = "stream",
	.usage = "--hyp | --fences | --etm | --incidents [FILTER...]",
	.summary = "What happens, as it happens",
	.description = "Prints one line for each thing that completes, until it is interrupted or "
		       "the capture ends. In JSON each line is one span.\n"
		       "A reader that falls behind never slows the daemon. It is told how many "
		       "records it missed; in JSON by a line of the kind \"missed\". A replay "
		       "waits for its reader and misses nothing.",
	.options = options,
	.run = run,
};
