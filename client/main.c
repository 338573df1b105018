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

/* Before the verb is known it stops at the first word that is no option. */
static bool read_options(int argc, char **argv, struct invocation *invocation, const char **globals)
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
			globals[option - FIRST_GLOBAL] = optarg ?: "";
		else if (!take_own_option(invocation, option - FIRST_OWN,
					  name_of(&grammar, option)))
			return false;
	}
	return true;
}

static const char *global(const char **globals, const char *name)
{
	size_t i = 0;

	while (strcmp(global_options[i].name, name) != 0)
		i++;
	return globals[i];
}

/* False, with a message, if there is none of that name. */
static bool find_verb(struct invocation *invocation, const char *name)
{
	const struct verb *const *verb = verbs;

	while (*verb && strcmp((*verb)->name, name) != 0)
		verb++;
	invocation->verb = *verb;
	if (!*verb)
		fail_usage(invocation, "there is no verb \"%s\"%s", name,
			   access(name, F_OK) == 0 ? "; a capture is given with --file" : "");
	return *verb;
}

/* NULL if the options of every verb go together. */
static const char *find_conflict(const struct verb *verb, const char **globals)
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
	if (!file && global(globals, "symfs"))
		return "--symfs goes with --file; the daemon finds the code itself";
	return NULL;
}

static int run(struct invocation *invocation, const char **globals)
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

	invocation->target = (struct target){ global(globals, "socket"), global(globals, "file"),
					      global(globals, "symfs"), global(globals, "config") };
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

int main(int argc, char **argv)
{
	const char *globals[OPTION_LIMIT] = { 0 };
	struct invocation invocation = { 0 };

	use_utf8();
	if (!read_options(argc, argv, &invocation, globals))
		return EXIT_USAGE;
	argc -= optind;
	argv += optind;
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
