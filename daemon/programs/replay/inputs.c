#include "programs/replay/inputs.h"

#include <errno.h>
#include <fts.h>
#include <string.h>

#include "common/hash.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/table.h"
#include "etm/collector.h"

struct seen {
	uint64_t digest;
	char *name;
};

struct inputs {
	struct replay *replay;
	struct table *seen;
	size_t met;
};

static uint64_t digest_of(int fd)
{
	char block[1 << 16];
	uint64_t digest = 0;
	ssize_t got;

	for (off_t at = 0; (got = pread(fd, block, sizeof(block), at)) > 0; at += got)
		digest = hash_mix(digest, hash_bytes(block, got));
	return digest;
}

static bool is_new(struct inputs *inputs, int fd, const char *name)
{
	struct seen *seen = table_get(inputs->seen, &(uint64_t){ digest_of(fd) }, NULL);

	if (seen->name) {
		log_warning("%s is the same as %s, and is counted once", name, seen->name);
		return false;
	}
	seen->name = memory_must(strdup(name));
	return true;
}

/* -ENOEXEC, with nothing said, for a file of another kind. */
static int read_capture(struct inputs *inputs)
{
	struct replay *replay = inputs->replay;
	size_t length;
	const char *head = capture_head(replay->capture, &length);
	int fd, result;

	if (!replay_perf_data.matches(head, length))
		return -ENOEXEC;
	fd = capture_seekable(replay->capture);
	if (fd < 0)
		return replay_refuse_unpacking(replay, fd);
	result = is_new(inputs, fd, replay->hub->capture) ? perf_data_read(replay, fd) : 0;
	if (!result && capture_is_cut(replay->capture))
		replay_warn_of_damage(replay);
	return result;
}

/* What was named must be read. What only lay in a folder is left out, with a word. */
static int read_input(struct inputs *inputs, const char *path, bool named)
{
	struct replay *replay = inputs->replay;
	int result = capture_open(path, &replay->capture);
	const char *name = strcmp(path, "-") == 0 ? "standard input" : path;

	replay->hub->capture = name;
	if (result < 0) {
		log_error("cannot read %s: %s", name, strerror(-result));
	} else {
		result = read_capture(inputs);
		capture_free(TAKE_PTR(replay->capture));
	}
	if (result == -ENOEXEC && named)
		log_error("%s is no perf.data and no saved profile, and only those merge; give it "
			  "alone",
			  name);
	else if (result && !named)
		log_warning("%s is left out%s", name,
			    result == -ENOEXEC ? ": it is no perf.data and no saved profile" : "");
	return named ? result : 0;
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static int read_entry(struct inputs *inputs, const FTSENT *entry)
{
	bool named = entry->fts_level == FTS_ROOTLEVEL;

	if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP)
		return 0;
	if (++inputs->met > INPUT_LIMIT) {
		log_error("there are over 100,000 inputs; merge them in parts, with `profile --all "
			  "FOLDER --format json`");
		return -E2BIG;
	}
	if (entry->fts_info == FTS_F || (named && entry->fts_info != FTS_DNR))
		return read_input(inputs, entry->fts_path, named);
	log_warning("%s is left out: %s", entry->fts_path,
		    entry->fts_errno ? strerror(entry->fts_errno) : "it is no plain file");
	return named ? -entry->fts_errno : 0;
}

static int read_tree(struct inputs *inputs, char *path)
{
	FTS *tree = fts_open((char *[]){ path, NULL }, FTS_LOGICAL | FTS_NOCHDIR, compare_names);
	int result = 0;

	if (!tree)
		return read_input(inputs, path, true);
	for (const FTSENT *entry; !result && (entry = fts_read(tree));)
		result = read_entry(inputs, entry);
	fts_close(tree);
	return result;
}

int inputs_run(struct replay *replay, char *const *paths)
{
	struct inputs inputs = { replay,
				 table_new(INPUT_LIMIT, sizeof(uint64_t), sizeof(struct seen)) };
	struct seen *seen;
	int result = 0;

	replay->merges = true;
	for (size_t i = 0; !result && paths[i]; i++)
		result = read_tree(&inputs, paths[i]);
	replay->hub->capture = paths[0];
	TABLE_FOR_EACH(inputs.seen, seen)
		free(seen->name);
	table_free(inputs.seen);
	if (!result && !replay->events) {
		log_error("%s holds no perf.data or saved profile that can be read", paths[0]);
		result = -ENODATA;
	}
	if (result)
		return result;
	etm_replay_end(hub_collector(replay->hub, "etm"));
	replay_finish(replay);
	return 0;
}
