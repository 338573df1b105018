#include <stdio.h>
#include <string.h>

#include "connection.h"
#include "render/format.h"
#include "render/hint.h"
#include "render/output.h"
#include "render/why.h"
#include "reply.h"

#define NOTE_BYTES 200

static bool join_operands(const struct invocation *invocation, char note[NOTE_BYTES])
{
	size_t used = 0;

	for (int i = 0; i < invocation->operand_count && used < NOTE_BYTES; i++)
		used += snprintf(note + used, NOTE_BYTES - used, "%s%s", i ? " " : "",
				 invocation->operands[i]);
	return used < NOTE_BYTES;
}

static void print_incident(const json_t *incident, const struct target *target)
{
	struct word id = format_id(reply_number(incident, "id"));
	double troubles = reply_number(incident, "troubles");

	print_paragraph(
		"Saved the last %s as incident %s: %s spans, %s of them late, stuck or failed.",
		format_duration(reply_number(incident, "time_ns") -
				reply_number(incident, "from_ns"))
			.text,
		id.text, format_count(reply_number(incident, "spans")).text,
		troubles ? format_count(troubles).text : "none");
	why_print_stored(incident);
	PRINT_HINT(target, "export", "--incident", id.text, "-o", "incident.pftrace");
}

static int run(const struct invocation *invocation)
{
	json_auto_t *incident = NULL;
	char note[NOTE_BYTES] = "";
	json_t *parameters;

	if (invocation->target.file)
		return fail_usage(invocation, "a capture has no present to mark; use export");
	if (!join_operands(invocation, note) || !(parameters = json_pack("{s:s}", "note", note)))
		return fail_usage(invocation, "the note must be UTF-8 of at most %d bytes",
				  NOTE_BYTES - 1);
	incident = call_once(&invocation->target, "Mark", parameters);
	if (!incident)
		return EXIT_FAILURE;
	if (invocation->json)
		print_json(incident);
	else
		print_incident(incident, &invocation->target);
	return EXIT_SUCCESS;
}

const struct verb mark_verb = {
	.name = "mark",
	.usage = "[NOTE...]",
	.summary = "It just happened: save the last seconds as an incident",
	.description = "Freezes what the flight recorder holds, and returns once that is on disk. "
		       "It needs no root, so it can be bound to a key. One mark is allowed in 10 "
		       "s, unless mark_interval says otherwise.",
	.operand_limit = 100,
	.run = run,
};
