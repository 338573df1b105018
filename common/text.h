/* text.h: makes names from the kernel or from users safe to show anywhere. */
#pragma once

#include <stddef.h>

/*
 * The length of the printable UTF-8 character at @text, or 0 if the first byte
 * must be escaped: it is bad UTF-8, a control (C0, DEL, C1, line separators,
 * bidirectional overrides) or a noncharacter. @length is at least 1.
 */
size_t text_printable(const char *text, size_t length);

/* Copies @text with each such byte as \xNN, cut at a whole character to fit. */
void text_clean(char *out, size_t size, const char *text, size_t length);

/* Copies at most @size - 1 of @length bytes as they are, and ends the string. */
void text_copy(char *out, size_t size, const char *text, size_t length);

/* The same from a string; NULL counts as empty. */
void text_set(char *out, size_t size, const char *string);
#define TEXT_SET(array, string) text_set(array, sizeof(array), string)

/* Some editors begin a UTF-8 file with it. */
#define TEXT_BOM "\xef\xbb\xbf"

/* The length of the byte-order mark that @text begins with, or 0. It reads no further than a NUL.
 */
size_t text_bom(const char *text, size_t length);
