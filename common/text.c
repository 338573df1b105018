#include "common/text.h"

#include <string.h>

#include "common/util.h"

static bool is_printable(uint32_t code)
{
	if (code < 0xa0 || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return false;
	if ((code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069))
		return false;
	/* varlinkctl refuses a whole reply for one noncharacter. */
	return (code & 0xfffe) != 0xfffe && (code < 0xfdd0 || code > 0xfdef);
}

size_t text_printable(const char *text, size_t length)
{
	static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	size_t count;
	uint32_t code;

	if (bytes[0] < 0x80)
		return bytes[0] >= ' ' && bytes[0] != 0x7f;
	count = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || count > length)
		return 0;

	code = bytes[0] & (0x7fU >> count);
	for (size_t i = 1; i < count; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	return code >= least[count] && is_printable(code) ? count : 0;
}

void text_clean(char *out, size_t size, const char *text, size_t length)
{
	size_t used = 0;

	for (size_t at = 0; at < length;) {
		size_t count = text_printable(text + at, length - at);
		size_t needed = count ? count : strlen("\\x00");

		if (used + needed >= size)
			break;
		if (count)
			memcpy(out + used, text + at, count);
		else
			snprintf(out + used, size - used, "\\x%02x", (unsigned char)text[at]);
		used += needed;
		at += count ? count : 1;
	}
	out[used] = '\0';
}

void text_copy(char *out, size_t size, const char *text, size_t length)
{
	length = MIN(length, size - 1);
	memmove(out, text, length);
	out[length] = '\0';
}

void text_set(char *out, size_t size, const char *string)
{
	text_copy(out, size, string ? string : "", string ? strnlen(string, size) : 0);
}

size_t text_bom(const char *text, size_t length)
{
	size_t size = strlen(TEXT_BOM);

	return length >= size && strncmp(text, TEXT_BOM, size) == 0 ? size : 0;
}
