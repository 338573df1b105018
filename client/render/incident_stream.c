#include "render/domain.h"

#include <stdio.h>

#include "render/format.h"
#include "render/output.h"
#include "reply.h"

static void print_span(const json_t *span, double wall_offset_ns)
{
	const char *id = reply_text(span, "id", NULL);
	const char *text = reply_text(span, "cause_label", NULL);
	char what[200];
	size_t width;

	snprintf(what, sizeof(what), "%s%s%s%s", id ? "" : "NOT SAVED ",
		 reply_text(span, "label", "?"), text ? ": " : "", text ? text : "");
	make_printable(what);
	what[fit_columns(what, 51, &width)] = 0;
	printf("%s%-12s %5s %8s %s%s\n", style(id ? STYLE_PLAIN : STYLE_BAD),
	       format_time(reply_number(span, "end_ns"), wall_offset_ns).text, id ? id : "-",
	       format_bytes(reply_number(span, "values.size_bytes")).text, what,
	       style(STYLE_PLAIN));
}

const struct domain incidents_domain = {
	.name = "incidents",
	.option = "incidents",
	.title = "Incidents",
	.stream_titles = "TIME            ID     SIZE WHAT",
	.print_span = print_span,
};
