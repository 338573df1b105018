/*
 * json_split.h: finds the values of a saved profile however they are laid out: one to a line,
 * indented by jq, or gathered into one array. Where one was cut, it finds the next.
 */
#pragma once

#include "common/util.h"

#define JSON_SPLIT_LIMIT_BYTES 32768
/* How a head begins, as we write it. */
#define JSON_SPLIT_HEAD "{\"etm_profile\""

enum json_piece { PIECE_END, PIECE_VALUE, PIECE_DAMAGED, PIECE_OTHER_TEXT };

/* Starts zeroed. */
struct json_splitter {
	/* The last piece, without its blank space. */
	char text[JSON_SPLIT_LIMIT_BYTES];
	size_t length;
	/* The newlines before its start, and so far. */
	uint64_t line, newlines;
	/* The start of the next, which has been read already. */
	const char *again;
};

/* A value is only known to have balanced brackets. */
enum json_piece json_split(struct json_splitter *splitter, FILE *file);
