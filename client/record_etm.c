#include "record_etm.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "download.h"
#include "render/format.h"
#include "render/hint.h"
#include "render/output.h"
#include "reply.h"

#define DEFAULT_DURATION_NS 1000000000ULL

static void summarize(const struct invocation *invocation, json_t *reply, const char *path)
{
	if (invocation->json) {
		json_object_set_new(reply, "file", json_string(path));
		print_json(reply);
		return;
	}
	print_paragraph("Wrote %s: %s, with %s strobing.", path,
			format_bytes(reply_number(reply, "bytes")).text,
			reply_text(reply, "strobing", "?"));
	PRINT_HINT(&(struct target){ .file = path }, "profile", "--list");
}

int record_etm(const struct invocation *invocation)
{
	CLEANUP(connection_cleanup)
	struct connection *connection = connection_new(&invocation->target);
	const char *path = option_value(invocation, "output");
	uint64_t duration_ns = DEFAULT_DURATION_NS;
	json_auto_t *reply = NULL;

	if (!path)
		return fail_usage(invocation, "name the perf.data to write with -o FILE");
	if (strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
		return fail_usage(invocation,
				  "a perf.data is not text; give -o a file, or use a pipe");
	if (invocation->operand_count)
		return fail_usage(invocation, "--etm takes --duration, not a command");
	if (!option_duration(invocation, "duration", &duration_ns))
		return EXIT_USAGE;

	/* It holds the addresses of every process. */
	umask(0077);
	reply = etm_download(connection, "RecordEtm",
			     json_pack("{s:I, s:s?}", "duration_ns", (json_int_t)duration_ns,
				       "scope", option_value(invocation, "scope")),
			     path);
	if (!reply)
		return EXIT_FAILURE;
	if (reply_text(reply, "cut_short", NULL))
		fail("the recording ended early: %s", reply_text(reply, "cut_short", NULL));
	if (strcmp(path, "-") != 0)
		summarize(invocation, reply, path);
	return EXIT_SUCCESS;
}
