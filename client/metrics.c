/* metrics: Prometheus text, on standard output or in a file for node_exporter. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "connection.h"
#include "reply.h"

/* node_exporter must never see half a file, and it reads only those that end in .prom. */
static int replace_file(const char *path, const char *text)
{
	char partial[PATH_MAX];
	int fd, error = 0;

	snprintf(partial, sizeof(partial), "%s.XXXXXX", path);
	fd = mkstemp(partial);
	if (fd < 0)
		return fail("cannot write beside %s: %s; its folder must exist and be writable",
			    path, strerror(errno));
	if (dprintf(fd, "%s", text) < 0 || fchmod(fd, 0644) < 0 || rename(partial, path) < 0) {
		error = errno;
		unlink(partial);
	}
	close(fd);
	return error ? fail("cannot write %s: %s", path, strerror(error)) : EXIT_SUCCESS;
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
