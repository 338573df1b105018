/* What libarchive unpacks: zstd, xz, bzip2 and lz4, and the files of a zip or tar archive. */
#include <archive.h>
#include <archive_entry.h>

#include "core/memory.h"
#include "formats/layer.h"

#define INPUT_BYTES 65536

struct packed {
	struct layer layer;
	struct archive *archive;
	/* Of reading the layer below. */
	ssize_t error;
	char input[INPUT_BYTES];
};

static struct archive *new_reader(void)
{
	struct archive *archive = memory_must(archive_read_new());

	archive_read_support_filter_zstd(archive);
	archive_read_support_filter_xz(archive);
	archive_read_support_filter_bzip2(archive);
	archive_read_support_filter_lz4(archive);
	archive_read_support_format_zip_streamable(archive);
	archive_read_support_format_tar(archive);
	archive_read_support_format_raw(archive);
	return archive;
}

/* libarchive fails on a head only if it knew its kind and wanted more. Zeros are an empty tar. */
static bool is_packed(const char *head, size_t length)
{
	struct archive *archive = new_reader();
	struct archive_entry *entry;
	bool packed = archive_read_open_memory(archive, head, length) != ARCHIVE_OK ||
		      archive_filter_count(archive) > 1 ||
		      (archive_read_next_header(archive, &entry) != ARCHIVE_EOF &&
		       archive_format(archive) != ARCHIVE_FORMAT_RAW);

	archive_read_free(archive);
	return packed;
}

static la_ssize_t give_input(struct archive *archive, void *owner, const void **data)
{
	struct packed *self = owner;
	ssize_t count = layer_read(self->layer.below, self->input, sizeof(self->input));

	*data = self->input;
	self->error = MIN(count, 0);
	return count < 0 ? ARCHIVE_FATAL : count;
}

static ssize_t read_packed(struct layer *layer, void *data, size_t size)
{
	struct packed *self = (struct packed *)layer;
	/* A call that fails gives nothing of what it had unpacked, so each asks for little. */
	ssize_t count = layer->cut ? 0 : archive_read_data(self->archive, data, MIN(size, 16384));

	layer->cut |= count < 0;
	return count > 0 ? count : self->error;
}

static bool next_member(struct layer *layer)
{
	struct archive *archive = ((struct packed *)layer)->archive;
	struct archive_entry *entry;
	int result = layer->cut ? ARCHIVE_FATAL : archive_read_next_header(archive, &entry);

	if (result != ARCHIVE_OK && result != ARCHIVE_WARN) {
		layer->cut = result != ARCHIVE_EOF;
		layer->member = NULL;
		return false;
	}
	if (archive_format(archive) != ARCHIVE_FORMAT_RAW)
		layer->member = archive_entry_pathname(entry) ?: "?";
	return true;
}

static void release(struct layer *layer)
{
	archive_read_free(((struct packed *)layer)->archive);
}

struct layer *layer_open_archive(struct layer *below)
{
	static const struct layer_ops ops = { read_packed, next_member, release };
	struct packed *self;

	if (!below->head_length || !is_packed(below->head, below->head_length))
		return NULL;
	self = memory_new(1, sizeof(*self));
	self->layer.ops = &ops;
	self->layer.below = below;
	self->archive = new_reader();
	self->layer.cut =
		archive_read_open(self->archive, self, NULL, give_input, NULL) != ARCHIVE_OK;
	self->layer.ended = !next_member(&self->layer);
	return &self->layer;
}
