#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "download.h"
#include "render/format.h"
#include "render/hint.h"
#include "render/output.h"
#include "reply.h"

#define FORMAT_NAMES "autofdo, autofdo-offsets, llvm, llvm-ranges, bolt, pprof, folded or json"

/* llvm-profgen drops a sample if a frame has no DWARF function, as the kernel's entry code has not.
 */
#define KERNEL_STACKS_OPTION " --ignore-stack-samples"

static const struct format {
	const char *name;
	/*
	 * The next command. %p is the profile, %b the binary, %d the file with its line
	 * tables and %l one with both; %k, %s and %r are llvm-profgen's options for a kernel, its
	 * call stacks and ranges.
	 */
	const char *next;
} formats[] = {
	{ "autofdo", "create_llvm_prof --profiler=text --profile=%p --binary=%d --out=code.prof" },
	{ "autofdo-offsets",
	  "create_llvm_prof --profiler=text --profile=%p --binary=%l --out=code.prof" },
	{ "llvm", "llvm-profgen --perfscript=%p --binary=%l%k%s --output=code.prof" },
	{ "llvm-ranges",
	  "llvm-profgen --unsymbolized-profile=%p %r --binary=%l%k --output=code.prof" },
	{ "bolt", "perf2bolt %b --pa -p %p -o code.fdata" },
	{ "pprof", "go tool pprof -top %p" },
	{ "folded", "flamegraph.pl %p >flames.svg" },
	{ "json", "hyptracectl --file %p profile --list" },
};

static void print_step(const char *command, const char *first, const char *second)
{
	printf("%s ", command);
	hint_quote(stdout, first);
	putchar(' ');
	hint_quote(stdout, second);
	fputs(" && ", stdout);
}

/*
 * llvm-profgen needs the symbols in the file that has the code, and wants the joined one under
 * the name that ran. Without -o, eu-unstrip adds the code to its second file.
 */
static void print_unstrip(const json_t *reply, const char *binary, char joined[PATH_MAX])
{
	static const char without_dynsym[] = "llvm-objcopy --allow-broken-links -R .dynsym";
	const char *debug_file = reply_text(reply, "debug_file", "");

	snprintf(joined, PATH_MAX, "unstripped/%s",
		 basename(reply_text(reply, "about.binary", "")));
	fputs("mkdir -p unstripped && ", stdout);
	if (json_is_true(reply_get(reply, "empty_dynsym"))) {
		print_step(without_dynsym, binary, "unstripped/.code");
		print_step(without_dynsym, debug_file, joined);
		print_step("eu-unstrip", "unstripped/.code", joined);
		return;
	}
	fputs("eu-unstrip -o ", stdout);
	hint_quote(stdout, joined);
	print_step("", binary, debug_file);
}

/* llvm-profgen takes a first segment at 0 for none, and would count from the second. */
static const char *base_option(const json_t *reply)
{
	return strtoull(reply_text(reply, "base", "1"), NULL, 0) ?
		       "--use-first-loadable-segment-as-base" :
		       "--use-offset=0";
}

static void print_next(const struct format *format, const json_t *reply, const char *path)
{
	const char *binary =
		reply_text(reply, "binary_file", reply_text(reply, "about.binary", "BINARY"));
	bool kernel = strcmp(reply_text(reply, "about.binary", ""), "vmlinux") == 0;
	char joined[PATH_MAX] = "";

	fputs("Next: ", stdout);
	if (strstr(format->next, "%l") && reply_text(reply, "debug_file", NULL))
		print_unstrip(reply, binary, joined);
	for (const char *at = format->next; *at; at++) {
		if (*at != '%')
			putchar(*at);
		else if (*++at == 'p')
			hint_quote(stdout, path);
		else if (*at == 'k')
			fputs(kernel ? " --kernel" : "", stdout);
		else if (*at == 's')
			fputs(kernel ? KERNEL_STACKS_OPTION : "", stdout);
		else if (*at == 'd')
			hint_quote(stdout, reply_text(reply, "debug_file", binary));
		else if (*at == 'r')
			fputs(base_option(reply), stdout);
		else
			hint_quote(stdout, joined[0] ? joined : binary);
	}
	putchar('\n');
}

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
	json_t *warning;
	size_t i;

	json_array_foreach(reply_get(reply, "warnings"), i, warning)
		fail("warning: %s", reply_text(warning, "text", ""));
	json_object_set_new(reply, "file", json_string(path));
	return reply;
}

static void print_written(const json_t *reply)
{
	double instructions = reply_number(reply, "about.instructions");
	double stacks = reply_number(reply, "about.joined_windows");
	char what[64] = "the branches", with[64] = "";

	if (instructions > 0)
		snprintf(what, sizeof(what), "%s instructions", format_count(instructions).text);
	if (stacks > 0)
		snprintf(with, sizeof(with), ", with %s call stacks", format_count(stacks).text);
	print_paragraph("Wrote %s: %s of %s%s.", reply_text(reply, "file", "the profile"), what,
			reply_text(reply, "about.binary", "?"), with);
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
		print_next(format, reply, path);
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

/* The daemon takes no path from us, so its profile is named by a replay of our own. */
static bool save_from_daemon(const struct invocation *invocation, const char *path)
{
	CLEANUP(connection_cleanup)
	struct connection *connection = connection_new(&invocation->target);
	json_auto_t *reply = etm_download(
		connection, "Profile",
		json_pack("{s:s?, s:s}", "binary", invocation->operands[0], "format", "json"),
		path);

	return reply;
}

static int write_wanted(const struct invocation *invocation, const struct format *format)
{
	CLEANUP(connection_cleanup) struct connection *connection = NULL;
	CLEANUP(cleanup_close) int fd = -1;
	struct target target = invocation->target;
	char path[64];

	if (target.symfs && !target.file) {
		fd = memfd_create("profile", MFD_CLOEXEC);
		snprintf(path, sizeof(path), "/proc/%d/fd/%d", getpid(), fd);
		if (!save_from_daemon(invocation, path))
			return EXIT_FAILURE;
		target.file = path;
	}
	target.binary = invocation->operands[0];
	connection = connection_new(&target);
	return write_one(invocation, connection, format);
}

static int run(const struct invocation *invocation)
{
	CLEANUP(connection_cleanup) struct connection *connection = NULL;
	const struct format *format = find_format(option_value(invocation, "format"));
	const char *folder = option_value(invocation, "all");
	bool listing = option_value(invocation, "list");

	if (!format)
		return fail_usage(invocation, "--format takes " FORMAT_NAMES);
	if ((listing || folder) &&
	    (invocation->operand_count || option_value(invocation, "output")))
		return fail_usage(invocation, "--list and --all take no binary and no -o");
	if ((listing || folder) && invocation->target.symfs && !invocation->target.file)
		return fail_usage(invocation, "without --file, --symfs goes with one binary");
	if (!listing && !folder && strcmp(format->name, "pprof") == 0 &&
	    !option_value(invocation, "output") && isatty(STDOUT_FILENO))
		return fail_usage(invocation, "pprof's format is no text; name a file with -o");
	if (!listing && !folder)
		return write_wanted(invocation, format);
	connection = connection_new(&invocation->target);
	return listing ? list(invocation, connection) :
			 write_all(invocation, connection, format, folder);
}

static const struct option_spec options[] = {
	{ "format", "FORMAT",
	  "autofdo (the default; for AutoFDO 0.19, which Debian has), autofdo-offsets (for AutoFDO "
	  "0.30 and later), llvm (for llvm-profgen, with call stacks), llvm-ranges (the same, "
	  "without), bolt, pprof, folded (for flame graphs) or json (for merging)." },
	{ "output", "FILE", "Write to this file, not to standard output.", 'o' },
	{ "list", NULL, "List the binaries that have a profile." },
	{ "all", "FOLDER", "Write every binary's profile, each to a file in this folder." },
	{ 0 },
};

const struct verb profile_verb = {
	.name = "profile",
	.usage = "[BINARY] [--format FORMAT] [-o FILE] | --list | --all FOLDER",
	.summary = "A compiler profile, from instruction trace or branch stacks",
	.description =
		"Writes what the ETM windows have caught of one binary. BINARY is a path, a file "
		"name or the first 8 or more digits of a build id; it may be left out if only one "
		"has a profile. From the daemon this takes root, since a profile holds addresses.\n"
		"With --file it converts a perf.data of ours, perf's or simpleperf's, with ETM "
		"trace or branch stacks. Several of them, profiles in the json format and folders "
		"of either merge by build id: hyptracectl --file hosts/ profile server.\n"
		"--symfs names the folder under which the binaries and their debug files lie. It "
		"also names a saved profile, and gives the daemon's kernel profile the link "
		"addresses of a vmlinux.\n"
		"An empty profile is an error that says why.",
	.options = options,
	.operand_limit = 1,
	.takes_symfs = true,
	.run = run,
};
