#include "render/why.h"

#include <ctype.h>
#include <string.h>

#include "render/fence.h"
#include "render/output.h"
#include "reply.h"

static void print_evidence(const json_t *evidence)
{
	const char *topic = reply_text(evidence, "topic", "note");
	char head[32];

	snprintf(head, sizeof(head), "%s: ", topic);
	head[0] = (char)toupper((unsigned char)head[0]);
	fputs(style(strcmp(topic, "incomplete") != 0 ? STYLE_PLAIN : STYLE_WARNING), stdout);
	print_wrapped(head, 0, reply_text(evidence, "text", ""));
	fputs(style(STYLE_PLAIN), stdout);
}

void why_print(const json_t *why)
{
	json_t *evidence;
	size_t i;

	fputs(style(STYLE_BOLD), stdout);
	print_paragraph("%s", reply_text(why, "verdict", ""));
	fputs(style(STYLE_PLAIN), stdout);
	if (reply_text(why, "because", NULL))
		print_wrapped("Cause: ", 0, reply_text(why, "because", NULL));
	fence_print_chart(why);
	putchar('\n');
	json_array_foreach(reply_get(why, "evidence"), i, evidence)
		print_evidence(evidence);
	if (reply_text(why, "remedy", NULL))
		print_wrapped("Remedy: ", 0, reply_text(why, "remedy", NULL));
}

void why_print_stored(const json_t *incident)
{
	const char *subject;
	json_t *why;

	json_object_foreach(reply_get(incident, "why"), subject, why) {
		putchar('\n');
		why_print(why);
	}
}
