/* symbols.h: the functions of one image, by offset. */
#pragma once

#include <elfutils/libdwfl.h>

#include "core/buffer.h"

struct symbol {
	uint32_t start;
	uint32_t size;
	/* In the image's own string table, and so not always ended with NUL. */
	const char *name;
	uint16_t name_length;
	/* Of aliases, the lowest wins. */
	uint8_t rank;
	/* A C++ name becomes readable, and our own, when it is first found. */
	enum __attribute__((packed)) { NAME_PLAIN, NAME_MANGLED, NAME_OWNED } form;
	/* The caller's own sum. */
	uint64_t instructions;
};

/* Starts zeroed. */
struct symbols {
	struct buffer sorted;
};

void symbols_free(struct symbols *symbols);

void symbols_from_module(struct symbols *symbols, Dwfl_Module *module, uint64_t base);

/* From lines of /proc/kallsyms; the image lies at @address. @text must stay. */
void symbols_from_kallsyms(struct symbols *symbols, const char *text, size_t size, uint64_t address,
			   uint64_t image_size);

/* NULL if no function covers @offset. */
struct symbol *symbols_find(const struct symbols *symbols, uint32_t offset);

/* Where the first function after @offset begins, or OUTSIDE. */
uint32_t symbols_next(const struct symbols *symbols, uint32_t offset);

/* The address of the symbol @name, with the module's bias; or UNKNOWN. */
uint64_t symbols_address(Dwfl_Module *module, const char *name);
