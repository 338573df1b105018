#include "help.h"

#include <stdio.h>

#include "render/output.h"

#define HELP_COLUMN 22

static void print_options(const char *title, const struct option_spec *option)
{
	if (option)
		printf("\n%s:\n", title);
	for (; option && option->name; option++) {
		char head[64];
		int used = option->letter ?
				   snprintf(head, sizeof(head), "  -%c, ", option->letter) :
				   snprintf(head, sizeof(head), "  ");

		snprintf(head + used, sizeof(head) - used, "--%s %s ", option->name,
			 option->argument ?: "");
		print_wrapped(head, HELP_COLUMN, option->help);
	}
}

void help_print(const struct verb *verb)
{
	char head[64];

	if (verb) {
		snprintf(head, sizeof(head), "Usage: hyptracectl %s ", verb->name);
		print_wrapped(head, 0, verb->usage);
		putchar('\n');
		print_wrapped("", 0, verb->description ?: verb->summary);
		print_options("Options", verb->options);
	} else {
		puts("Usage: hyptracectl [--file CAPTURE | --socket PATH] VERB "
		     "[OPTION...]\n\nVerbs:");
		for (const struct verb *const *each = verbs; *each; each++)
			printf("  %-11s %s\n", (*each)->name, (*each)->summary);
	}
	print_options("Options of every verb", global_options);
	if (!verb)
		puts("\n`hyptracectl VERB --help` describes a verb and its own options.");
}
