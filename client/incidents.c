#include <stdio.h>
#include <time.h>

#include "connection.h"
#include "render/format.h"
#include "render/hint.h"
#include "render/output.h"
#include "render/why.h"
#include "reply.h"

#define TITLES ">ID|WHEN|>SIZE|>TROUBLES|WHAT"

static void add_row(struct grid *grid, const json_t *incident)
{
	time_t seconds = json_integer_value(reply_get(incident, "unix_ns")) / 1000000000;
	const char *text = reply_text(incident, "text", NULL);
	char when[32] = "-";
	char what[400];
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(when, sizeof(when), "%b %d %H:%M:%S", &local);
	snprintf(what, sizeof(what), "%s%s%s", reply_text(incident, "rule", "mark"),
		 text ? ": " : "", text ? text : "");
	grid_add(grid, format_id(reply_number(incident, "id")).text);
	grid_add(grid, when);
	grid_add(grid, format_bytes(reply_number(incident, "size_bytes")).text);
	grid_add(grid, format_count(reply_number(incident, "troubles")).text);
	grid_add(grid, what);
}

static void print_warnings(const json_t *list)
{
	if (reply_number(list, "failed") > 0)
		print_paragraph("%s could not be saved. The last: %s",
				format_count(reply_number(list, "failed")).text,
				reply_text(list, "last_failure", ""));
	if (reply_number(list, "suppressed") > 0)
		print_paragraph("Not saved, as they came within rule_interval of another: %s.",
				format_count(reply_number(list, "suppressed")).text);
	if (reply_number(list, "unreadable") > 0)
		print_paragraph("On disk but damaged or of a later format, and left alone: %s.",
				format_count(reply_number(list, "unreadable")).text);
}

static void print_list(const json_t *list, const struct target *target)
{
	const json_t *incidents = reply_get(list, "incidents");
	size_t count = json_array_size(incidents);
	struct grid *grid = grid_new(TITLES);

	if (count)
		printf("%zu incident%s, in %s of %s.\n\n", count, count == 1 ? "" : "s",
		       format_bytes(reply_number(list, "used_bytes")).text,
		       format_bytes(reply_number(list, "quota_bytes")).text);
	else
		puts("No incidents. A broken health rule saves one, and so does `hyptracectl "
		     "mark`.");
	for (size_t i = 0; i < count; i++)
		add_row(grid, json_array_get(incidents, i));
	grid_print(grid);
	if (count)
		putchar('\n');
	print_warnings(list);
	if (count)
		PRINT_HINT(
			target, "incidents",
			format_id(reply_number(json_array_get(incidents, count - 1), "id")).text);
}

static void print_one(const json_t *incident, const struct target *target)
{
	struct grid *grid = grid_new(TITLES);

	add_row(grid, incident);
	grid_print(grid);
	why_print_stored(incident);
	putchar('\n');
	PRINT_HINT(target, "export", "--incident", format_id(reply_number(incident, "id")).text,
		   "-o", "incident.pftrace");
}

static int run(const struct invocation *invocation)
{
	const char *operand = invocation->operands[0];
	json_auto_t *list = NULL;
	int64_t id = 0;

	if (invocation->target.file)
		return fail_usage(invocation,
				  "a capture has no incidents; only the daemon saves them");
	if (operand && !parse_number(operand, &id))
		return fail_usage(invocation, "name an incident by its number, not \"%s\"",
				  operand);
	list = call_once(&invocation->target, "Incidents",
			 operand ? json_pack("{s:I}", "id", (json_int_t)id) : NULL);
	if (!list)
		return EXIT_FAILURE;
	if (invocation->json)
		print_json(list);
	else if (operand)
		print_one(json_array_get(reply_get(list, "incidents"), 0), &invocation->target);
	else
		print_list(list, &invocation->target);
	return EXIT_SUCCESS;
}

const struct verb incidents_verb = {
	.name = "incidents",
	.usage = "[ID]",
	.summary = "What the flight recorder has saved",
	.description =
		"Lists the incidents on disk, and says if any could not be saved. TROUBLES "
		"counts the late frames and the stuck or failed fences in each.\n"
		"With an ID it shows what `why` said of that incident's trouble when it was saved.",
	.operand_limit = 1,
	.run = run,
};
