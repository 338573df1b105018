#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "download.h"
#include "render/format.h"
#include "render/output.h"
#include "reply.h"

static const struct format {
	const char *name;
	/* The next command is these two, with the profile's name between. */
	const char *before, *after;
} formats[] = {
	{ "autofdo",
	  "create_llvm_prof --profiler=text --profile=", " --binary=BINARY --out=code.prof" },
	{ "llvm", "llvm-profgen --perfscript=", " --binary=BINARY --output=code.prof" },
	{ "llvm-ranges", "llvm-profgen --unsymbolized-profile=",
	  " --use-first-loadable-segment-as-base --binary=BINARY --output=code.prof" },
	{ "bolt", "perf2bolt BINARY --pa -p ", " -o code.fdata" },
	{ "folded", "flamegraph.pl ", " >flames.svg" },
	{ "json", "cat ", " OTHERS... | hyptracectl --file - profile --list" },
};

static const struct format *find_format(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (strcasecmp(formats[i].name, name ?: "autofdo") == 0)
			return &formats[i];
	return NULL;
}

static json_t *fetch(struct connection *connection, const char *binary, const struct format *format,
		     const char *path)
{
	json_t *reply = etm_download(
		connection, "Profile",
		json_pack("{s:s?, s:s}", "binary", binary, "format", format->name), path);

	if (reply && reply_number(reply, "evictions") > 0)
		fail("note: %s of the least recent parts of all profiles did not fit in memory; a "
		     "spool, saved often, keeps more",
		     format_count(reply_number(reply, "evictions")).text);
	json_object_set_new(reply, "file", json_string(path));
	return reply;
}

static void print_written(const json_t *reply)
{
	print_paragraph("Wrote %s: %s instructions of %s, %s windows with call stacks.",
			reply_text(reply, "file", "the profile"),
			format_count(reply_number(reply, "about.instructions")).text,
			reply_text(reply, "about.binary", "?"),
			format_count(reply_number(reply, "about.joined_windows")).text);
}

static int write_one(const struct invocation *invocation, struct connection *connection,
		     const struct format *format)
{
	const char *path = option_value(invocation, "output") ?: "-";
	json_auto_t *reply = fetch(connection, invocation->operands[0], format, path);

	if (!reply || strcmp(path, "-") == 0)
		return reply ? EXIT_SUCCESS : EXIT_FAILURE;
	if (invocation->json) {
		print_json(reply);
	} else {
		print_written(reply);
		printf("Next: %s%s%s\n", format->before, path, format->after);
	}
	return EXIT_SUCCESS;
}

/* NULL, having said why, if there is nothing to list. */
static json_t *fetch_list(struct connection *connection)
{
	json_t *reply = connection_call(connection, "Profiles", NULL);

	if (!reply || json_array_size(reply_get(reply, "binaries")))
		return reply;
	fail("%s", reply_text(reply, "reason", "no binary has a profile"));
	json_decref(reply);
	return NULL;
}

static int list(const struct invocation *invocation, struct connection *connection)
{
	json_auto_t *reply = fetch_list(connection);
	struct grid *grid;
	json_t *row;
	size_t i;

	if (!reply)
		return EXIT_FAILURE;
	if (invocation->json) {
		print_json(reply);
		return EXIT_SUCCESS;
	}
	grid = grid_new("BINARY|BUILD ID|>INSTRUCTIONS|>SHARE|>STACKS");
	json_array_foreach(reply_get(reply, "binaries"), i, row) {
		char id[13];

		snprintf(id, sizeof(id), "%s", reply_text(row, "build_id", "-"));
		grid_add(grid, reply_text(row, "binary", NULL));
		grid_add(grid, id);
		grid_add(grid, format_count(reply_number(row, "instructions")).text);
		grid_add(grid, format_share(reply_number(row, "share")).text);
		grid_add(grid, format_count(reply_number(row, "joined_windows")).text);
	}
	grid_print(grid);
	return EXIT_SUCCESS;
}

/* A binary that has no profile in this format is told of, and the rest are still written. */
static int write_all(const struct invocation *invocation, struct connection *connection,
		     const struct format *format, const char *folder)
{
	json_auto_t *reply = fetch_list(connection), *written = json_array();
	json_t *row, *one;
	size_t i;

	if (reply && mkdir(folder, 0777) < 0 && errno != EEXIST)
		return fail("cannot make %s: %s", folder, strerror(errno));
	json_array_foreach(reply_get(reply, "binaries"), i, row) {
		const char *binary = reply_text(row, "binary", "unknown");
		const char *id = reply_text(row, "build_id", NULL);
		char path[PATH_MAX];

		if (id)
			snprintf(path, sizeof(path), "%s/%.200s-%.12s.%s", folder, basename(binary),
				 id, format->name);
		else
			snprintf(path, sizeof(path), "%s/%.200s-%zu.%s", folder, basename(binary),
				 i, format->name);
		one = fetch(connection, id ?: binary, format, path);
		if (one && !invocation->json)
			print_written(one);
		json_array_append_new(written, one);
	}
	if (json_array_size(written) && invocation->json)
		print_json(written);
	return json_array_size(written) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(const struct invocation *invocation)
{
	CLEANUP(connection_cleanup)
	struct connection *connection = connection_new(&invocation->target);
	const struct format *format = find_format(option_value(invocation, "format"));
	const char *folder = option_value(invocation, "all");
	bool listing = option_value(invocation, "list");

	if (!format)
		return fail_usage(
			invocation,
			"--format takes autofdo, llvm, llvm-ranges, bolt, folded or json");
	if ((listing || folder) &&
	    (invocation->operand_count || option_value(invocation, "output")))
		return fail_usage(invocation, "--list and --all take no binary and no -o");
	if (listing)
		return list(invocation, connection);
	return folder ? write_all(invocation, connection, format, folder) :
			write_one(invocation, connection, format);
}

static const struct option_spec options[] = {
	{ "format", "FORMAT",
	  "autofdo (the default; for create_llvm_prof), llvm (for llvm-profgen, with call stacks), "
	  "llvm-ranges (for llvm-profgen, without), bolt, folded (for flame graphs) or json (for "
	  "merging)." },
	{ "output", "FILE", "Write to this file, not to standard output.", 'o' },
	{ "list", NULL, "List the binaries that have a profile." },
	{ "all", "FOLDER", "Write every binary's profile, each to a file in this folder." },
	{ 0 },
};

const struct verb profile_verb = {
	.name = "profile",
	.usage = "[BINARY] [--format FORMAT] [-o FILE] | --list | --all FOLDER",
	.summary = "A compiler profile, from instruction trace",
	.description =
		"Writes what the ETM windows have caught of one binary. BINARY is a path, a file "
		"name or the first 8 or more digits of a build id; it may be left out if only one "
		"has a profile. From the daemon this takes root, since a profile holds addresses.\n"
		"With --file it converts a perf.data, of ours, perf's or simpleperf's; --symfs "
		"names the folder under which the traced files lie. Profiles in the json format, "
		"and the files of a spool, merge by build id: cat *.json | hyptracectl --file - "
		"profile.\n"
		"An empty profile is an error that says why.",
	.options = options,
	.operand_limit = 1,
	.run = run,
};
