#include "etm/symbolizer.h"

#include <errno.h>

#include "common/text.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/table.h"

#define NAME_LIMIT 65536

enum progress { NOT_ASKED, READABLE, UNREADABLE };

struct known_name {
	uint32_t image;
	uint32_t offset;
	char name[FUNCTION_NAME_BYTES];
};

struct symbolizer {
	const struct decoder_options *options;
	struct address_spaces *spaces;
	struct decoder_link *link;
	struct table *names;
	uint8_t progress[IMAGE_LIMIT];
};

struct symbolizer *symbolizer_new(const struct decoder_options *options,
				  struct address_spaces *spaces)
{
	struct symbolizer *symbolizer = memory_new(1, sizeof(*symbolizer));

	symbolizer->options = options;
	symbolizer->spaces = spaces;
	symbolizer->link = decoder_link_new(options, -1, spaces);
	symbolizer->names =
		table_new(NAME_LIMIT, offsetof(struct known_name, name), sizeof(struct known_name));
	return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	decoder_link_free(symbolizer->link);
	table_free(symbolizer->names);
	free(symbolizer);
}

static bool has_any_file(const struct code_finder *finder, struct image *image)
{
	struct code code;
	CLEANUP(cleanup_close) int fd = finder->open(finder->owner, image, &code);

	if (fd < 0 && !image->kernel)
		fd = image_open_debug(finder->debug_root, image, &(struct debug_link){ 0 });
	return fd >= 0;
}

struct function_share symbolizer_function(struct symbolizer *symbolizer, uint32_t image,
					  uint32_t offset)
{
	struct function_share share;
	int result;

	if (image < IMAGE_LIMIT && symbolizer->progress[image] == READABLE) {
		result = decoder_link_name(symbolizer->link, image, offset, &share);
		if (!result)
			return share;
		symbolizer->progress[image] = UNREADABLE;
		log_warning("%s gets no names: hyptraced-decoder %s",
			    address_spaces_image(symbolizer->spaces, image)->path,
			    result == -EPIPE || result == -ETIMEDOUT ?
				    "cannot read it" :
				    "does not start; is it installed?");
	}
	return (struct function_share){ .start = offset, .size = OUTSIDE - offset };
}

bool symbolizer_describe(struct symbolizer *symbolizer, uint32_t number)
{
	struct image *image = address_spaces_image(symbolizer->spaces, number);

	if (image && symbolizer->progress[number] == NOT_ASKED) {
		symbolizer->progress[number] =
			has_any_file(&symbolizer->options->finder, image) ? READABLE : UNREADABLE;
		symbolizer_function(symbolizer, number, 0);
	}
	return image && symbolizer->progress[number] == READABLE;
}

const char *symbolizer_name(struct symbolizer *symbolizer, uint32_t image, uint32_t offset)
{
	uint32_t key[] = { image, offset };
	struct known_name *known;
	bool added;

	if (offset == OUTSIDE || !symbolizer_describe(symbolizer, image))
		return NULL;
	known = table_get(symbolizer->names, key, &added);
	if (added) {
		struct function_share share = symbolizer_function(symbolizer, image, offset);

		TEXT_SET(known->name, share.name);
	}
	return known->name[0] ? known->name : NULL;
}
