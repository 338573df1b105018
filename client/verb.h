/* verb.h: what a verb of hyptracectl is, and what it is given. */
#pragma once

#include "common/util.h"

#define EXIT_USAGE 2
#define OPTION_LIMIT 32

/* A list of options ends with one that has no name. */
struct option_spec {
	const char *name; /* without its dashes */
	const char *argument; /* such as "FILE"; NULL for a switch */
	const char *help;
	char letter;
};

/* Whom to ask: a private replay of @file if that is set, else the daemon. */
struct target {
	const char *socket;
	const char *file;
	const char *symfs;
	const char *config;
	/* Further inputs after @file; ends with NULL, or is NULL. */
	const char *const *more_files;
	/* The binary whose profile the replay must keep whole. */
	const char *binary;
	/* Where the names of the capture's hypercalls are. */
	const char *btf;
};

struct invocation {
	const struct verb *verb;
	struct target target;
	/* --json was given, or the output is no terminal and --text was not. */
	bool json;
	/* --json was given: for the verbs that keep their own format in a pipe. */
	bool asked_json;
	/* The words that are no options; all after "--" are. Ends with NULL. */
	char **operands;
	int operand_count;
	/* By the index of the verb's option; read them with option_value(). */
	const char *values[OPTION_LIMIT];
};

/* The help and the manual page are made from these. */
struct verb {
	const char *name;
	const char *usage; /* what follows the name */
	const char *summary; /* at most 64 columns */
	const char *description; /* paragraphs, with a newline between them */
	const struct option_spec *options;
	int operand_limit;
	/* The exit status of a wrong call, if it is not EXIT_USAGE. */
	int usage_status;
	/* That of output that cannot be written, where 1 would be a verdict. */
	int failure_status;
	/* Its operands are captures, so --config and --symfs need no --file. */
	bool names_captures;
	/* It uses --symfs on what the daemon gives, too. */
	bool takes_symfs;
	/* Returns the exit status. */
	int (*run)(const struct invocation *invocation);
};

/* Ends with NULL. */
extern const struct verb *const verbs[];
extern const struct option_spec global_options[];

/* @verb may be NULL. */
static inline int usage_status_of(const struct verb *verb)
{
	return verb && verb->usage_status ? verb->usage_status : EXIT_USAGE;
}

/* NULL if the option was not given; "" for a switch that was. */
const char *option_value(const struct invocation *invocation, const char *name);

/* Leaves *ns as it is without the option. False, with a message, for a bad value. */
bool option_duration(const struct invocation *invocation, const char *name, uint64_t *ns);

/* Digits alone, 18 at most. It says nothing if @text is no such number. */
bool parse_number(const char *text, int64_t *number);

/* Both write "hyptracectl: ..." to standard error. They return 1 and the usage status. */
PRINTF(1, 2) int fail(const char *format, ...);
PRINTF(2, 3) int fail_usage(const struct invocation *invocation, const char *format, ...);
