/* hyptracectl: finds the verb, reads its options and runs it. */
#include <errno.h>
#include <getopt.h>
#include <langinfo.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "help.h"
#include "saving.h"

/* getopt's value for global option 0; the verb's own follow OPTION_LIMIT later. */
#define FIRST_GLOBAL 256
#define FIRST_OWN (FIRST_GLOBAL + OPTION_LIMIT)

struct grammar {
	struct option options[2 * OPTION_LIMIT + 1];
	char letters[4 * OPTION_LIMIT + 3];
	int by_letter[FIRST_GLOBAL];
	size_t count;
};

static void learn(struct grammar *grammar, const struct option_spec *specs, int first)
{
	for (int i = 0; specs && specs[i].name; i++) {
		char *letters = strchr(grammar->letters, '\0');

		grammar->options[grammar->count++] =
			(struct option){ specs[i].name,
					 specs[i].argument ? required_argument : no_argument, NULL,
					 first + i };
		letters[0] = specs[i].letter;
		letters[1] = specs[i].letter && specs[i].argument ? ':' : '\0';
		grammar->by_letter[(unsigned char)specs[i].letter] = first + i;
	}
}

static const char *name_of(const struct grammar *grammar, int value)
{
	const struct option *option = grammar->options;

	while (option->val != value)
		option++;
	return option->name;
}

static void refuse_option(const struct invocation *invocation, const char *word)
{
	if (optopt >= FIRST_GLOBAL)
		fail_usage(invocation, "%.*s takes no value", (int)strcspn(word, "="), word);
	else if (optopt)
		fail_usage(invocation, "there is no option -%c", optopt);
	else
		fail_usage(invocation, "there is no option %s%s", word,
			   invocation->verb ? "" : " here; a verb's own options go after it");
}

/* Two filters would look like "either", and only the last would count. */
static bool take_own_option(struct invocation *invocation, int index, const char *name)
{
	if (optarg && invocation->values[index]) {
		fail_usage(invocation, "give --%s only once", name);
		return false;
	}
	invocation->values[index] = optarg ?: "";
	return true;
}

/* --file may come many times, and is kept here. It has room for every argument. */
struct globals {
	const char *values[OPTION_LIMIT];
	const char **files;
	size_t file_count;
};

static void take_global(struct globals *globals, int index)
{
	globals->values[index] = optarg ?: "";
	if (strcmp(global_options[index].name, "file") == 0)
		globals->files[globals->file_count++] = optarg;
}

/* Before the verb is known it stops at the first word that is no option. */
static bool read_options(int argc, char **argv, struct invocation *invocation,
			 struct globals *globals)
{
	struct grammar grammar = { 0 };
	int option;

	snprintf(grammar.letters, sizeof(grammar.letters), "%s", invocation->verb ? ":" : "+:");
	learn(&grammar, global_options, FIRST_GLOBAL);
	learn(&grammar, invocation->verb ? invocation->verb->options : NULL, FIRST_OWN);
	optind = 0;
	while ((option = getopt_long(argc, argv, grammar.letters, grammar.options, NULL)) != -1) {
		if (option == '?') {
			refuse_option(invocation, argv[optind - 1]);
			return false;
		}
		if (option == ':') {
			fail_usage(invocation, "%s needs a value", argv[optind - 1]);
			return false;
		}
		if (option < FIRST_GLOBAL)
			option = grammar.by_letter[option];
		if (option < FIRST_OWN)
			take_global(globals, option - FIRST_GLOBAL);
		else if (!take_own_option(invocation, option - FIRST_OWN,
					  name_of(&grammar, option)))
			return false;
	}
	return true;
}

static const char *global(struct globals *globals, const char *name)
{
	size_t i = 0;

	while (strcmp(global_options[i].name, name) != 0)
		i++;
	return globals->values[i];
}

static const struct verb *verb_named(const char *name)
{
	const struct verb *const *verb = verbs;

	while (*verb && strcmp((*verb)->name, name) != 0)
		verb++;
	return *verb;
}

/* False, with a message, if there is none of that name. */
static bool find_verb(struct invocation *invocation, const char *name)
{
	invocation->verb = verb_named(name);
	if (!invocation->verb)
		fail_usage(invocation, "there is no verb \"%s\"%s", name,
			   access(name, F_OK) == 0 ? "; a capture is given with --file" : "");
	return invocation->verb;
}

/* NULL if the options of every verb go together. */
static const char *find_conflict(const struct verb *verb, struct globals *globals)
{
	bool file = global(globals, "file"), socket = global(globals, "socket");

	if (global(globals, "json") && global(globals, "text"))
		return "give --json or --text, not both";
	if (verb->names_captures)
		return file || socket ?
			       "name the files after the verb, with no --file or --socket" :
			       NULL;
	if (file && socket)
		return "give --file or --socket, not both";
	if (!file && global(globals, "config"))
		return "--config goes with --file; the daemon has its own";
	if (!file && global(globals, "btf"))
		return "--btf goes with --file; the daemon reads its own kernel's";
	if (!file && global(globals, "symfs") && !verb->takes_symfs)
		return "--symfs goes with --file; the daemon finds the code itself";
	return NULL;
}

static int run(struct invocation *invocation, struct globals *globals)
{
	const struct verb *verb = invocation->verb;

	if (global(globals, "version"))
		return puts("hyptracectl " PACKAGE_VERSION) < 0;
	if (global(globals, "help")) {
		help_print(verb);
		return EXIT_SUCCESS;
	}
	if (!verb)
		return fail_usage(invocation, "name a verb, such as status or snapshot");

	invocation->target = (struct target){ global(globals, "socket"), globals->files[0],
					      global(globals, "symfs"), global(globals, "config") };
	invocation->target.btf = global(globals, "btf");
	invocation->target.more_files = globals->files + 1;
	saving_protect(&invocation->target);
	invocation->asked_json = global(globals, "json");
	invocation->json =
		invocation->asked_json || (!isatty(STDOUT_FILENO) && !global(globals, "text"));
	if (find_conflict(verb, globals))
		return fail_usage(invocation, "%s", find_conflict(verb, globals));
	if (invocation->operand_count > verb->operand_limit)
		return fail_usage(invocation, "%s does not take \"%s\"%s", verb->name,
				  invocation->operands[verb->operand_limit],
				  verb->operand_limit ? "" : "; a capture is given with --file");
	return verb->run(invocation);
}

static int finish(const struct verb *verb, int status)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	fail("cannot write the output: %s", strerror(errno));
	return verb && verb->failure_status ? verb->failure_status : EXIT_FAILURE;
}

/* Replies are UTF-8 whatever the user's locale; numbers stay in the C one. */
static void use_utf8(void)
{
	if (!setlocale(LC_CTYPE, "") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
		setlocale(LC_CTYPE, "C.UTF-8");
}

/* As the shell gives `--file *.json VERB`: the files after the first come before the verb. */
static bool is_further_input(const struct globals *globals, const char *word)
{
	return globals->file_count && !verb_named(word) && strcmp(word, "help") != 0 &&
	       access(word, F_OK) == 0;
}

int main(int argc, char **argv)
{
	CLEANUP(cleanup_free) const char **files = calloc(argc + 2, sizeof(*files));
	struct globals all = { .files = files }, *globals = &all;
	struct invocation invocation = { 0 };

	use_utf8();
	if (!files)
		return fail("out of memory");
	for (;;) {
		if (!read_options(argc, argv, &invocation, globals))
			return EXIT_USAGE;
		argc -= optind;
		argv += optind;
		if (!argc || !is_further_input(globals, argv[0]))
			break;
		files[globals->file_count++] = argv[0];
	}
	if (argc && strcmp(argv[0], "help") == 0) {
		if (argc > 1 && !find_verb(&invocation, argv[1]))
			return EXIT_USAGE;
		help_print(invocation.verb);
		return finish(NULL, EXIT_SUCCESS);
	}
	if (argc) {
		if (!find_verb(&invocation, argv[0]))
			return EXIT_USAGE;
		if (!read_options(argc, argv, &invocation, globals))
			return usage_status_of(invocation.verb);
		invocation.operands = argv + optind;
		invocation.operand_count = argc - optind;
	}
	return finish(invocation.verb, run(&invocation, globals));
}
