#include <string.h>

#include "connection.h"
#include "render/domain.h"
#include "render/output.h"
#include "reply.h"
#include "status.h"

static const struct domain *const domains[] = { &hyp_domain, &fence_domain, &etm_domain };

static const char *window_key(const char *last)
{
	static const char *const keys[] = { "last_1s", "last_10s", "last_60s" };

	if (last && strcmp(last, "1min") == 0)
		last = "60s";
	for (size_t i = 0; last && i < ARRAY_SIZE(keys); i++)
		if (strcmp(last, keys[i] + strlen("last_")) == 0)
			return keys[i];
	return last ? NULL : "total";
}

static bool is_wanted(const struct invocation *invocation, const struct domain *domain)
{
	bool any = false;

	for (size_t i = 0; i < ARRAY_SIZE(domains); i++)
		any |= option_value(invocation, domains[i]->option) != NULL;
	return !any || option_value(invocation, domain->option);
}

static void print_section(const struct domain *domain, const json_t *section,
			  const struct snapshot_look *look)
{
	putchar('\n');
	print_state(domain->title, section);
	if (reply_is_collecting(section))
		domain->print_snapshot(section, look);
}

static int run(const struct invocation *invocation)
{
	struct snapshot_look look = { .window = window_key(option_value(invocation, "last")),
				      .detail = option_value(invocation, "detail"),
				      .target = &invocation->target };
	const char *vm = option_value(invocation, "vm"), *worst = option_value(invocation, "worst");
	json_auto_t *parameters = json_pack("{s:b}", "detail", look.detail);
	json_auto_t *reply = NULL;
	int64_t count = 0;

	if (!look.window)
		return fail_usage(invocation, "--last takes 1s, 10s or 60s");
	if (vm && (!vm[0] || json_object_set_new(parameters, "vm", json_string(vm)) < 0))
		return fail_usage(invocation, "--vm takes a name in UTF-8, or a pid");
	if (worst && (!parse_number(worst, &count) || !count))
		return fail_usage(invocation, "--worst takes a number of VMs, such as 10");
	if (worst)
		json_object_set_new(parameters, "worst", json_integer(count));
	reply = call_once(&invocation->target, "Snapshot", json_incref(parameters));
	if (!reply)
		return EXIT_FAILURE;
	if (invocation->json) {
		print_json(reply);
		return EXIT_SUCCESS;
	}
	look.wall_offset_ns = reply_number(reply, "daemon.wall_offset_ns");
	print_origin(reply);
	for (size_t i = 0; i < ARRAY_SIZE(domains); i++)
		if (is_wanted(invocation, domains[i]))
			print_section(domains[i], reply_get(reply, domains[i]->name), &look);
	return EXIT_SUCCESS;
}

static const struct option_spec options[] = {
	{ "last", "WINDOW", "Show the last 1s, 10s or 60s, not the time since start." },
	{ "detail", NULL, "Show lists whole, and add the fields that are marked as detail." },
	{ "vm", "NAME", "List only this VM; its pid will do too." },
	{ "worst", "N", "List only the N VMs that lost most time." },
	{ "hyp", NULL, "Show hypervisor residency only." },
	{ "fences", NULL, "Show frames and fences only." },
	{ "etm", NULL, "Show instruction trace only." },
	{ 0 },
};

const struct verb snapshot_verb = {
	.name = "snapshot",
	.usage = "[--last WINDOW] [--detail] [--vm NAME | --worst N] [--hyp] [--fences] [--etm]",
	.summary = "Every figure, since start or over the last seconds",
	.description = "Shows how long each CPU was in the hypervisor, why and for which VM; "
		       "where each VM's time went; how frames and GPU jobs fared; and what the "
		       "instruction trace found.\n"
		       "A dash, or null in JSON, is a figure that the source cannot tell. JSON "
		       "always holds every section and every window.",
	.options = options,
	.run = run,
};
