/* UTF-16 text, which is what `adb shell cat trace >file` makes in Windows PowerShell. */
#include <errno.h>
#include <iconv.h>
#include <string.h>

#include "core/memory.h"
#include "formats/layer.h"

#define INPUT_BYTES 16384

struct wide {
	struct layer layer;
	iconv_t converter;
	size_t held;
	char *next, *end;
	char input[INPUT_BYTES];
	char output[2 * INPUT_BYTES];
};

static ssize_t convert(struct wide *self)
{
	ssize_t count =
		layer_read(self->layer.below, self->input + self->held, INPUT_BYTES - self->held);
	size_t room = sizeof(self->output);
	char *from = self->input;

	self->held += MAX(count, 0);
	self->next = self->end = self->output;
	/* EINVAL is half a character, which waits for its other half. */
	if (iconv(self->converter, &from, &self->held, &self->end, &room) == (size_t)-1)
		self->layer.cut = errno != EINVAL || !count;
	memmove(self->input, from, self->held);
	return count;
}

static ssize_t read_wide(struct layer *layer, void *data, size_t size)
{
	struct wide *self = (struct wide *)layer;
	ssize_t result = self->next == self->end && !layer->cut ? convert(self) : 0;

	size = MIN(size, (size_t)(self->end - self->next));
	memcpy(data, self->next, size);
	self->next += size;
	return result < 0 ? result : (ssize_t)size;
}

static void release(struct layer *layer)
{
	iconv_close(((struct wide *)layer)->converter);
}

struct layer *layer_open_utf16(struct layer *below)
{
	static const struct layer_ops ops = { .read = read_wide, .release = release };
	struct wide *self;
	iconv_t converter;

	if (below->head_length < 2 ||
	    (memcmp(below->head, "\xff\xfe", 2) != 0 && memcmp(below->head, "\xfe\xff", 2) != 0))
		return NULL;
	converter = iconv_open("UTF-8", "UTF-16");
	if ((intptr_t)converter == -1)
		return NULL;
	self = memory_new(1, sizeof(*self));
	self->layer.ops = &ops;
	self->layer.below = below;
	self->converter = converter;
	self->next = self->end = self->output;
	return &self->layer;
}
