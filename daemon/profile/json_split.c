#include "profile/json_split.h"

#include <ctype.h>
#include <string.h>

#include "common/text.h"

static int take(struct json_splitter *splitter, FILE *file)
{
	int byte;

	if (splitter->again && *splitter->again)
		return *splitter->again++;
	byte = getc_unlocked(file);
	splitter->newlines += byte == '\n';
	return byte;
}

static bool add(struct json_splitter *splitter, int byte)
{
	splitter->text[splitter->length++] = (char)byte;
	splitter->text[splitter->length] = '\0';
	return splitter->length < sizeof(splitter->text) - 2;
}

/* If the piece has run into @start, with which only a value begins, that is read again. */
static bool ran_into(struct json_splitter *splitter, const char *start)
{
	size_t size = strlen(start);

	if (splitter->length <= size ||
	    memcmp(splitter->text + splitter->length - size, start, size) != 0)
		return false;
	splitter->length -= size;
	splitter->text[splitter->length] = '\0';
	splitter->again = start;
	return true;
}

static bool read_string(struct json_splitter *splitter, FILE *file)
{
	bool escaped = false;

	for (int byte;
	     (byte = take(splitter, file)) != EOF && byte != '\n' && add(splitter, byte);) {
		if (byte == '"' && !escaped)
			return true;
		escaped = byte == '\\' && !escaped;
	}
	return false;
}

/* Nothing of ours holds an object, or an array that begins with a string. */
static enum json_piece read_value(struct json_splitter *splitter, FILE *file)
{
	for (int byte, depth = 1; (byte = take(splitter, file)) != EOF;) {
		/* A space is kept after a digit, so that two numbers never become one. */
		if (isspace(byte) && !isdigit((unsigned char)splitter->text[splitter->length - 1]))
			continue;
		if (splitter->length == 1 && splitter->text[0] == '[' &&
		    (byte == '[' || byte == '{'))
			splitter->length = depth = 0;
		if (!add(splitter, byte) || ran_into(splitter, "{"))
			break;
		if (byte == '"' &&
		    (ran_into(splitter, "[\"") || ran_into(splitter, JSON_SPLIT_HEAD) ||
		     !read_string(splitter, file)))
			break;
		depth += (byte == '[' || byte == '{') - (byte == ']' || byte == '}');
		if (!depth)
			return PIECE_VALUE;
	}
	return PIECE_DAMAGED;
}

enum json_piece json_split(struct json_splitter *splitter, FILE *file)
{
	int byte;

	splitter->length = 0;
	do
		byte = take(splitter, file);
	while (byte > 0 && strchr(" \t\r\n,]" TEXT_BOM, byte));
	if (byte == EOF)
		return PIECE_END;
	splitter->line = splitter->newlines;
	add(splitter, byte);
	if (byte == '{' || byte == '[')
		return read_value(splitter, file);
	while ((byte = take(splitter, file)) != EOF && byte != '\n' && add(splitter, byte) &&
	       !ran_into(splitter, "{"))
		continue;
	return PIECE_OTHER_TEXT;
}
