/* metrics: Prometheus text, on standard output or in a file for node_exporter. */
#include <string.h>
#include <sys/stat.h>

#include "connection.h"
#include "reply.h"
#include "saving.h"

/* node_exporter runs as another user, and must never see half a file. */
static int replace_file(const char *path, const char *text)
{
	CLEANUP(saving_cleanup) struct saving saving = {};

	umask(0022);
	if (!saving_begin_plain(&saving, path))
		return EXIT_FAILURE;
	saving_write(&saving, text, strlen(text));
	return saving_finish(&saving) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(const struct invocation *invocation)
{
	json_auto_t *reply = call_once(&invocation->target, "Metrics", NULL);
	const char *path = option_value(invocation, "textfile");

	if (reply && path)
		return replace_file(path, reply_text(reply, "text", ""));
	if (reply)
		return fputs(reply_text(reply, "text", ""), stdout) < 0;
	/* Old figures would go on being served as if they were new. */
	if (path && !invocation->target.file)
		replace_file(path, "");
	return EXIT_FAILURE;
}

static const struct option_spec options[] = {
	{ "textfile", "FILE",
	  "Replace this file in one step, for node_exporter's textfile collector. It is emptied if "
	  "the daemon does not answer." },
	{ 0 },
};

const struct verb metrics_verb = {
	.name = "metrics",
	.usage = "[--textfile FILE]",
	.summary = "Counters and histograms in Prometheus's text format",
	.description = "Prints what GET /metrics gives, also into a pipe. A figure that is unknown "
		       "has no sample. hyptraced-metrics(7) lists the metrics.",
	.options = options,
	.run = run,
};
