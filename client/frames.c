/* frames.c: the verb that prints one row of CSV for each frame. */
#include <string.h>

#include "connection.h"
#include "render/format.h"
#include "reply.h"

#define SCREEN_LIMIT 32

/* When each screen last showed a frame. */
struct screens {
	size_t count;
	struct screen {
		char name[128];
		json_int_t shown_ns;
	} items[SCREEN_LIMIT];
};

/* A spreadsheet would run a name that begins like a formula. */
static void print_text(const char *text)
{
	char safe[256];

	snprintf(safe, sizeof(safe), "%s", text);
	make_printable(safe);
	fputs(safe[0] && strchr("=+-@", safe[0]) ? "\"'" : "\"", stdout);
	for (const char *at = safe; *at; at++) {
		if (*at == '"')
			putchar('"');
		putchar(*at);
	}
	fputs("\",", stdout);
}

/* One that is not known leaves its cell empty. */
static void print_number(const json_t *value, char end)
{
	if (json_is_integer(value))
		printf("%lld", json_integer_value(value));
	putchar(end);
}

static json_t *screen_interval(struct screens *screens, const json_t *frame)
{
	json_int_t shown_ns = json_integer_value(reply_get(frame, "end_ns")), before_ns;
	struct screen *screen = screens->items;
	char name[sizeof(screen->name)];

	snprintf(name, sizeof(name), "%s/%s", reply_text(frame, "device", ""),
		 reply_text(frame, "track", ""));
	while (screen < screens->items + screens->count && strcmp(screen->name, name) != 0)
		screen++;
	if (screen == screens->items + SCREEN_LIMIT)
		return NULL;
	if (screen == screens->items + screens->count) {
		screens->count++;
		memcpy(screen->name, name, sizeof(name));
		screen->shown_ns = 0;
	}
	before_ns = screen->shown_ns;
	screen->shown_ns = shown_ns;
	return before_ns ? json_integer(shown_ns - before_ns) : NULL;
}

static void print_row(const char *of, const json_t *frame, const json_t *interval)
{
	printf("%s,", of);
	print_text(reply_text(frame, "process", ""));
	print_number(reply_get(frame, "pid"), ',');
	print_text(reply_text(frame, "device", ""));
	print_text(reply_text(frame, "track", ""));
	print_number(reply_get(frame, "values.vblank_seq"), ',');
	print_number(reply_get(frame, "end_ns"), ',');
	print_number(interval, ',');
	print_number(reply_get(frame, "duration_ns"), ',');
	print_number(reply_get(frame, "values.missed_vblanks"), ',');
	print_text(reply_text(frame, "cause_label", ""));
	printf("%d\n", json_is_true(reply_get(frame, "inferred")));
}

static void print_batch(const json_t *batch, struct screens *screens, bool of_screens)
{
	json_t *span;
	size_t i;

	if (reply_number(batch, "missed") > 0) {
		fail("%s records missed: this reader fell behind",
		     format_count(reply_number(batch, "missed")).text);
		screens->count = 0;
	}
	json_array_foreach(reply_get(batch, "spans"), i, span) {
		const char *kind = reply_text(span, "kind", "");

		if (!strcmp(kind, "fence_gap")) {
			screens->count = 0;
		} else if (!strcmp(kind, "application_frame")) {
			print_row("application", span, reply_get(span, "values.interval_ns"));
		} else if (of_screens && !strcmp(kind, "frame")) {
			json_auto_t *interval = screen_interval(screens, span);

			print_row("screen", span, interval);
		}
	}
}

static int run(const struct invocation *invocation)
{
	CLEANUP(connection_cleanup)
	struct connection *connection = connection_new(&invocation->target);
	const char *process = option_value(invocation, "process");
	struct screens screens = {};
	bool continues = true;
	json_t *parameters;

	if (invocation->asked_json)
		return fail_usage(invocation,
				  "it prints CSV; `stream --fences` has the same as JSON");
	parameters = json_pack("{s:s, s:b, s:s?}", "domain", "fence", "history",
			       option_value(invocation, "history") != NULL, "process", process);
	if (!parameters)
		return fail_usage(invocation, "the name of a process must be UTF-8");
	if (!connection_send(connection, "Stream", parameters, true))
		return EXIT_FAILURE;
	for (bool first = true; continues; first = false) {
		json_auto_t *batch = connection_receive(connection, &continues);

		if (!batch)
			return EXIT_FAILURE;
		if (first)
			puts("of,process,pid,device,crtc,vblank_seq,shown_ns,interval_ns,latency_"
			     "ns,"
			     "missed_vblanks,cause,inferred");
		print_batch(batch, &screens, !process);
		if (fflush(stdout) != 0)
			return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}

static const struct option_spec options[] = {
	{ "process", "NAME", "Only the frames of this application, by name or number." },
	{ "history", NULL, "Begin with what is still in the daemon's memory." },
	{ 0 },
};

const struct verb frames_verb = {
	.name = "frames",
	.usage = "[--process NAME] [--history]",
	.summary = "One row of CSV for each frame of a screen or an application",
	.description =
		"Prints frames as they are shown, until it is interrupted or the capture ends. "
		"interval_ns is from the frame before. latency_ns is from the commit, or from "
		"when a late frame was due if that was earlier; for an application, from its "
		"handing the frame over. A figure that is not known is an empty cell.",
	.options = options,
	.run = run,
};
