#include "profile/spool.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "common/draft.h"
#include "common/quota.h"
#include "core/memory.h"

#define SLICE_LINES 4096
#define SEQUENCE_DIGITS 12

static int is_piece(const struct dirent *entry)
{
	const char *end = strrchr(entry->d_name, '.');

	return strspn(entry->d_name, "0123456789") == SEQUENCE_DIGITS && end &&
	       strcmp(end, ".json") == 0;
}

/* Oldest first. */
static void scan(const struct spool *spool, struct spool_cursor *cursor)
{
	cursor->count = scandir(spool->folder, &cursor->names, is_piece, alphasort);
	cursor->count = MAX(cursor->count, 0);
}

void spool_cursor_close(struct spool_cursor *cursor)
{
	for (int i = 0; i < cursor->count; i++)
		free(cursor->names[i]);
	free(cursor->names);
	cleanup_fclose(&cursor->file);
	*cursor = (struct spool_cursor){ 0 };
}

static const char *path_of(const struct spool *spool, const char *name, char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s/%s", spool->folder, name);
	return path;
}

static void enforce_quota(struct spool *spool)
{
	CLEANUP(spool_cursor_close) struct spool_cursor cursor = { 0 };
	CLEANUP(cleanup_free) struct quota_file *files = NULL;
	char path[PATH_MAX];
	struct stat status;

	scan(spool, &cursor);
	files = memory_new(cursor.count, sizeof(*files));
	for (int i = 0; i < cursor.count; i++)
		if (stat(path_of(spool, cursor.names[i]->d_name, path), &status) == 0)
			files[i].bytes = roundup(status.st_size, 4096);
	spool->used_bytes = quota_choose((struct quota){ spool->quota_bytes, SPOOL_FILE_LIMIT },
					 files, cursor.count);
	for (int i = 0; i < cursor.count; i++)
		if (files[i].goes)
			unlink(path_of(spool, cursor.names[i]->d_name, path));
}

static uint64_t next_sequence(const struct spool *spool)
{
	CLEANUP(spool_cursor_close) struct spool_cursor cursor = { 0 };

	scan(spool, &cursor);
	return cursor.count ? strtoull(cursor.names[cursor.count - 1]->d_name, NULL, 10) + 1 : 1;
}

static int save_binary(const struct spool *spool, uint64_t sequence,
		       const struct profile_json_index *index, const struct store_binary *binary)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	char id[BUILD_ID_TEXT_BYTES], name[80], path[PATH_MAX];

	profile_json_write(&text, index, binary);
	if (text.failed || text.length > spool->quota_bytes)
		return -EDQUOT;
	build_id_to_text(&binary->build_id, id);
	snprintf(name, sizeof(name), "%0*" PRIu64 "-%s.json", SEQUENCE_DIGITS, sequence, id);
	/* A thousand syncs would hold up a stop; what a power cut leaves of a file is read. */
	return draft_save(path_of(spool, name, path), text.data, text.length, false);
}

int spool_save(struct spool *spool, struct profile_store *store)
{
	CLEANUP(profile_json_index_free)
	struct profile_json_index index = profile_json_index_new(store, NULL);
	uint64_t sequence = next_sequence(spool);
	struct store_binary *binary, *next;
	int failure = 0;

	if (mkdir(spool->folder, 0700) < 0 && errno != EEXIST)
		return -errno;
	draft_sweep(spool->folder);
	for (binary = table_oldest(store->binaries); binary; binary = next) {
		int result =
			binary->build_id.size ? save_binary(spool, sequence, &index, binary) : 0;

		next = table_newer(store->binaries, binary);
		if (!result)
			table_remove(store->binaries, binary);
		failure = failure ?: result;
	}
	enforce_quota(spool);
	return failure;
}

void spool_list(const struct spool *spool, struct profile_store *store)
{
	CLEANUP(spool_cursor_close) struct spool_cursor cursor = { { store } };
	char path[PATH_MAX];

	scan(spool, &cursor);
	for (int i = cursor.count - 1; i >= 0; i--) {
		CLEANUP(cleanup_fclose)
		FILE *file = fopen(path_of(spool, cursor.names[i]->d_name, path), "re");

		if (file)
			profile_json_read(&cursor.reader, file, 1);
		cursor.reader.section.binary = NULL;
	}
}

bool spool_load(const struct spool *spool, const struct build_id *id, struct spool_cursor *cursor)
{
	char text[BUILD_ID_TEXT_BYTES], path[PATH_MAX];

	build_id_to_text(id, text);
	if (!cursor->names)
		scan(spool, cursor);
	while (!cursor->file && cursor->next < cursor->count) {
		const char *name = cursor->names[cursor->next++]->d_name;

		if (strstr(name, text))
			cursor->file = fopen(path_of(spool, name, path), "re");
	}
	if (!cursor->file)
		return false;
	if (!profile_json_read(&cursor->reader, cursor->file, SLICE_LINES))
		fclose(TAKE_PTR(cursor->file));
	return true;
}
