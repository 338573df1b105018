/* build_id.h: a GNU build id, and how to find one without libelf. */
#pragma once

#include "common/util.h"

#define BUILD_ID_BYTES 20
#define BUILD_ID_TEXT_BYTES (2 * BUILD_ID_BYTES + 1)

/* Padded with zeros, as perf.data has it. A size of 0 means none. */
struct build_id {
	uint8_t bytes[BUILD_ID_BYTES];
	uint8_t size;
};

struct build_id build_id_from_bytes(const void *bytes, size_t size);
struct build_id build_id_from_notes(const void *notes, size_t size);

/* Of the little-endian ELF file @fd. */
struct build_id build_id_from_file(int fd);

/* None if @text is not wholly hex. */
struct build_id build_id_from_text(const char *text);
void build_id_to_text(const struct build_id *id, char text[BUILD_ID_TEXT_BYTES]);

/* Ignores the size, which older recorders did not save. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);
