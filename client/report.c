#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <string.h>

#include "common/text.h"
#include "connection.h"
#include "redact.h"
#include "render/output.h"
#include "reply.h"
#include "saving.h"

#define DEFAULT_OUTPUT "hyptraced-report.json"
#define CONFIG_PATH SYSCONFDIR "/hyptraced/hyptraced.conf"
/* As the daemon's own limits on a line and a file. */
#define CONFIG_LINE_BYTES 4096
#define CONFIG_BYTES (1 << 20)
#define NAMES_SHOWN 8

static void note_missing(json_t *report, const char *part, const char *why)
{
	char clean[1024];

	text_clean(clean, sizeof(clean), why, strlen(why));
	json_object_set_new(json_object_get(report, "missing"), part, json_string(clean));
}

/* A report is most wanted when something fails, so the rest is still written. */
static json_t *ask(json_t *report, struct connection *connection, const char *part,
		   const char *method, json_t *parameters)
{
	json_t *reply = connection_call(connection, method, parameters);

	if (!reply)
		note_missing(report, part, connection_message(connection));
	return reply;
}

static void add_incident(json_t *report, struct connection *connection)
{
	json_auto_t *list = ask(report, connection, "incident", "Incidents", NULL);
	const json_t *all = reply_get(list, "incidents");
	json_t *id = reply_get(json_array_get(all, json_array_size(all) - 1), "id");
	json_auto_t *one = id ? ask(report, connection, "incident", "Incidents",
				    json_pack("{s:O}", "id", id)) :
				NULL;

	json_object_set(report, "incident", json_array_get(reply_get(one, "incidents"), 0));
}

/* False if the daemon does not answer. */
static bool add_replies(json_t *report, const struct target *target)
{
	CLEANUP(connection_cleanup) struct connection *connection = connection_new(target);

	connection_set_quiet(connection, true);
	if (json_object_set_new(report, "status",
				ask(report, connection, "status", "Status", NULL)))
		return false;
	json_object_set_new(report, "health", ask(report, connection, "health", "Health", NULL));
	json_object_set_new(report, "snapshot",
			    ask(report, connection, "snapshot", "Snapshot",
				json_pack("{s:b}", "detail", true)));
	if (!target->file)
		add_incident(report, connection);
	return true;
}

/* Comments change nothing, and may say anything. */
static json_t *read_settings(FILE *file)
{
	char line[CONFIG_LINE_BYTES + 2], clean[4 * sizeof(line)];
	json_t *lines = json_array();

	while (ftell(file) < CONFIG_BYTES && fgets(line, sizeof(line), file)) {
		const char *start = line + text_bom(line, strlen(line));
		const char *comment = strstr(start, " ;") ?: strstr(start, " #");

		start += strspn(start, " \t");
		if (strchr("#;\r\n", *start))
			continue;
		text_clean(clean, sizeof(clean), start,
			   comment > start ? (size_t)(comment - start) : strcspn(start, "\r\n"));
		json_array_append_new(lines, json_string(clean));
	}
	return lines;
}

static void add_config_file(json_t *report, const char *path)
{
	CLEANUP(cleanup_fclose) FILE *file = fopen(path, "re");
	int error = errno;
	char name[PATH_MAX];

	text_clean(name, sizeof(name), path, strlen(path));
	if (file)
		json_array_append_new(
			json_object_get(report, "configuration"),
			json_pack("{s:s, s:o}", "path", name, "lines", read_settings(file)));
	else if (error != ENOENT)
		note_missing(report, name, strerror(error));
}

static void add_configuration(json_t *report, const char *path)
{
	char pattern[PATH_MAX];
	glob_t drop_ins = { 0 };

	add_config_file(report, path);
	snprintf(pattern, sizeof(pattern), "%s.d/*.conf", path);
	if (glob(pattern, 0, NULL, &drop_ins) == 0)
		for (size_t i = 0; i < drop_ins.gl_pathc; i++)
			add_config_file(report, drop_ins.gl_pathv[i]);
	globfree(&drop_ins);
}

static void print_names(const char *kind, const json_t *names)
{
	size_t count = json_array_size(names), used = 0;
	char head[32], text[1024] = "";

	for (size_t i = 0; i < MIN(count, NAMES_SHOWN); i++)
		used += snprintf(text + used, sizeof(text) - used, "%s%.100s", i ? ", " : "",
				 json_string_value(json_array_get(names, i)));
	if (count > NAMES_SHOWN)
		snprintf(text + used, sizeof(text) - used, " and %zu more", count - NAMES_SHOWN);
	snprintf(head, sizeof(head), "  %s", kind);
	print_wrapped(head, 14, text);
}

static void print_summary(json_t *report, const char *path)
{
	json_t *names = json_object_get(report, "names"), *item;
	const char *key;

	print_paragraph("Wrote %s, with %sthe configuration%s. It holds no addresses%s", path,
			json_is_object(reply_get(report, "snapshot")) ?
				"the status, health, a snapshot and " :
				"",
			json_is_object(reply_get(report, "incident")) ?
				", and the latest incident without its trace" :
				"",
			json_object_size(names) ?
				", but these names; read it before you publish it:" :
				".");
	json_object_foreach(names, key, item)
		print_names(key, item);
}

static bool save(const json_t *report, const char *path)
{
	CLEANUP(saving_cleanup) struct saving saving = { 0 };
	CLEANUP(cleanup_free)
	char *text = json_dumps(report, JSON_INDENT(1) | JSON_REAL_PRECISION(9));

	if (!text)
		return !fail("out of memory");
	if (!saving_begin(&saving, path))
		return false;
	saving_write(&saving, text, strlen(text));
	saving_write(&saving, "\n", 1);
	return saving_finish(&saving);
}

static int run(const struct invocation *invocation)
{
	const struct target *target = &invocation->target;
	const char *path = option_value(invocation, "output") ?: DEFAULT_OUTPUT;
	json_auto_t *report = json_pack("{s:s, s:{}, s:{}, s:[], s:n, s:n, s:n, s:n}", "version",
					PACKAGE_VERSION, "names", "missing", "configuration",
					"status", "health", "snapshot", "incident");
	bool answered = add_replies(report, target);
	const char *part;
	json_t *why;

	if (!answered && target->file)
		return EXIT_FAILURE;
	if (!target->file || target->config)
		add_configuration(report, target->config ?: CONFIG_PATH);
	redact_addresses(report);
	json_object_set_new(report, "names", redact_list_names(report));
	if (!save(report, path))
		return EXIT_FAILURE;
	json_object_foreach(json_object_get(report, "missing"), part, why)
		fail("the report lacks %s: %s", part, json_string_value(why));
	if (strcmp(path, "-") != 0)
		print_summary(report, path);
	return answered ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct option_spec options[] = {
	{ "output", "FILE", "Write here, not to " DEFAULT_OUTPUT "; - is standard output.", 'o' },
	{ 0 },
};

const struct verb report_verb = {
	.name = "report",
	.usage = "[-o FILE]",
	.summary = "One file to attach to a bug report",
	.description =
		"Writes the status, the health rules' verdict, a snapshot, the configuration "
		"files without their comments, and what was said of the latest incident, as one "
		"JSON file. `export --incident` gives that incident's trace.\n"
		"Addresses are taken out. Names of the host, VMs, processes and files stay: it "
		"prints them, and lists them at the top of the file.\n"
		"If the daemon does not answer, the file says why, and the exit status is 1.",
	.options = options,
	.run = run,
};
