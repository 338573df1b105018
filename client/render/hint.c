#include "render/hint.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "render/format.h"

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:@_"

static bool is_printable(const char *word)
{
	char *copy = strdup(word);
	bool same = false;

	if (copy) {
		make_printable(copy);
		same = strcmp(copy, word) == 0;
	}
	free(copy);
	return same;
}

/* What a terminal would act on is written as $'\033', which the shell turns back. */
static void print_quoted(FILE *out, const char *word)
{
	bool printable = is_printable(word);

	putc('\'', out);
	for (const unsigned char *at = (const unsigned char *)word; *at; at++) {
		if (*at == '\'')
			fputs("'\\''", out);
		else if (printable || (*at >= ' ' && *at <= '~'))
			putc(*at, out);
		else
			fprintf(out, "'$'\\%03o''", *at);
	}
	putc('\'', out);
}

void hint_quote(FILE *out, const char *word)
{
	if (*word && !word[strspn(word, PLAIN_CHARACTERS)])
		fputs(word, out);
	else
		print_quoted(out, word);
}

static void print_word(FILE *out, const char *word)
{
	putc(' ', out);
	hint_quote(out, word);
}

static void print_option(FILE *out, const char *name, const char *value)
{
	if (!value)
		return;
	print_word(out, name);
	print_word(out, value);
}

void hint_write(FILE *out, const struct target *target, const char *const *words)
{
	bool piped = target->file && strcmp(target->file, "-") == 0;

	fprintf(out, "Next%s: hyptracectl", piped ? ", with the same input" : "");
	print_option(out, "--socket", target->socket);
	print_option(out, "--file", target->file);
	for (const char *const *more = target->more_files; more && *more; more++)
		print_option(out, "--file", *more);
	print_option(out, "--symfs", target->symfs);
	print_option(out, "--btf", target->btf);
	print_option(out, "--config", target->config);
	while (*words)
		print_word(out, *words++);
	putc('\n', out);
}

void print_hint(const struct target *target, const char *const *words)
{
	hint_write(stdout, target, words);
}
