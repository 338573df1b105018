/* symbolizer.h: asks the decoder, which alone parses ELF, for the layouts and functions of images.
 */
#pragma once

#include "etm/decoder_link.h"

struct symbolizer;

/* Both are borrowed. The decoder starts once there is a file to read. */
struct symbolizer *symbolizer_new(const struct decoder_options *options,
				  struct address_spaces *spaces);
void symbolizer_free(struct symbolizer *symbolizer);

/* Fills in the image's layout, build id and files. False if nothing of it was found. */
bool symbolizer_describe(struct symbolizer *symbolizer, uint32_t image);

/* Where no function is, the name is empty and the size reaches to the next one. */
struct function_share symbolizer_function(struct symbolizer *symbolizer, uint32_t image,
					  uint32_t offset);

/* NULL if there is none. It lasts for thousands of further calls. */
const char *symbolizer_name(struct symbolizer *symbolizer, uint32_t image, uint32_t offset);
