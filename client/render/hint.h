/* hint.h: the line that ends a reply with the command to try next. */
#pragma once

#include <stdio.h>

#include "verb.h"

/*
 * Prints "Next: hyptracectl", the options that reach @target again, and @words,
 * which end with NULL. Each is quoted as a shell needs, so the line can be pasted.
 */
void hint_write(FILE *out, const struct target *target, const char *const *words);

/* One word, as a shell needs it. */
void hint_quote(FILE *out, const char *word);

/* On standard output. */
void print_hint(const struct target *target, const char *const *words);
#define PRINT_HINT(target, ...) print_hint(target, (const char *const[]){ __VA_ARGS__, NULL })
