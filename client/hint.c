#include "hint.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "format.h"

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
static void print_quoted(const char *word)
{
	bool printable = is_printable(word);

	putchar('\'');
	for (const unsigned char *at = (const unsigned char *)word; *at; at++) {
		if (*at == '\'')
			fputs("'\\''", stdout);
		else if (printable || (*at >= ' ' && *at <= '~'))
			putchar(*at);
		else
			printf("'$'\\%03o''", *at);
	}
	putchar('\'');
}

static void print_word(const char *word)
{
	putchar(' ');
	if (*word && !word[strspn(word, PLAIN_CHARACTERS)])
		fputs(word, stdout);
	else
		print_quoted(word);
}

static void print_option(const char *name, const char *value)
{
	if (!value)
		return;
	print_word(name);
	print_word(value);
}

void print_hint(const struct target *target, const char *const *words)
{
	bool piped = target->file && strcmp(target->file, "-") == 0;

	printf("Next%s: hyptracectl", piped ? ", with the same input" : "");
	print_option("--socket", target->socket);
	print_option("--file", target->file);
	print_option("--symfs", target->symfs);
	print_option("--config", target->config);
	while (*words)
		print_word(*words++);
	putchar('\n');
}
