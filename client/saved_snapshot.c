#include "saved_snapshot.h"

#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "common/text.h"
#include "connection.h"
#include "reply.h"

/* Moves past a byte order mark and blank space, and counts the lines of that. */
static bool begins_as_json(gzFile file, int *lines)
{
	int byte = gzgetc(file);

	for (; byte > 0 && gztell(file) < 4096 && strchr(TEXT_BOM " \t\r\n", byte);
	     byte = gzgetc(file))
		*lines += byte == '\n';
	return gzungetc(byte, file) == '{';
}

/* At least as many as there are: it does not know a string from what is around it. */
static size_t count_values(const char *text, size_t length)
{
	size_t count = 0;

	for (size_t i = 0; i < length; i++)
		count += text[i] == ',' || text[i] == '[' || text[i] == '{';
	return count;
}

static bool is_profile(const char *text, size_t length)
{
	return memmem(text, MIN(length, 4096), "\"etm_profile\"", strlen("\"etm_profile\""));
}

/* It leaves a pipe unread. */
static bool holds_profile(const char *path)
{
	struct stat status;
	gzFile file = !stat(path, &status) && S_ISREG(status.st_mode) ? gzopen(path, "rbe") : NULL;
	char head[4096];
	int length = file ? gzread(file, head, sizeof(head)) : 0;

	gzclose(file);
	return length > 0 && is_profile(head, length);
}

static json_t *parse(gzFile file, const char *path, int lines_before)
{
	CLEANUP(cleanup_free) char *text = malloc(SNAPSHOT_LIMIT_BYTES + 1);
	int length = text ? gzread(file, text, SNAPSHOT_LIMIT_BYTES + 1) : 0;
	json_error_t error;
	json_t *whole;

	if (!text || length < 0) {
		fail("cannot read %s: %s", path, text ? gzerror(file, NULL) : "out of memory");
		return NULL;
	}
	if (is_profile(text, length)) {
		fail("%s is a pipe with a profile in it, which must be a file here", path);
		return NULL;
	}
	if (length > SNAPSHOT_LIMIT_BYTES || count_values(text, length) > SNAPSHOT_LIMIT_VALUES) {
		fail("%s is too large: a snapshot may have 64 MiB and a million values", path);
		return NULL;
	}
	/* A reply that was saved as it came may end as Varlink's do. */
	whole = json_loadb(text, length - (length && !text[length - 1]), 0, &error);
	if (!whole)
		fail("%s, line %d: %s; the file must hold one whole snapshot", path,
		     lines_before + error.line, error.text);
	return whole;
}

static json_t *read_snapshot(gzFile file, const char *path, int lines_before)
{
	json_auto_t *whole = parse(file, path, lines_before);
	/* As socat saves a reply. */
	json_t *snapshot = json_object_get(whole, "parameters") ?: whole;

	if (reply_get(snapshot, "hyp.state") && reply_get(snapshot, "daemon.uptime_ns"))
		return json_incref(snapshot);
	if (whole)
		fail("%s is JSON but no snapshot; save one with `hyptracectl snapshot --detail`",
		     path);
	return NULL;
}

static json_t *replay_snapshot(const struct target *target)
{
	CLEANUP(connection_cleanup) struct connection *connection = connection_new(target);
	json_t *snapshot =
		connection_call(connection, "Snapshot", json_pack("{s:b}", "detail", true));
	json_auto_t *reply = NULL;

	if (json_array_size(reply_get(snapshot, "etm.binaries")))
		reply = connection_call(connection, "ProfileFunctions", NULL);
	if (reply)
		json_object_set(snapshot, SNAPSHOT_FUNCTIONS, json_object_get(reply, "functions"));
	return snapshot;
}

json_t *saved_snapshot_load(const struct target *target, const char *path)
{
	const char *openable = strcmp(path, "-") ? path : "/dev/stdin";
	gzFile file = holds_profile(openable) ? NULL : gzopen(openable, "rbe");
	struct target replay = *target;
	struct stat status;
	int lines = 0;

	if (file && begins_as_json(file, &lines)) {
		json_t *snapshot = read_snapshot(file, path, lines);

		gzclose(file);
		return snapshot;
	}
	gzclose(file);
	if (!stat(openable, &status) && S_ISFIFO(status.st_mode)) {
		fail("%s is a pipe with no snapshot in it; a capture must be a file here", path);
		return NULL;
	}
	replay.file = openable;
	return replay_snapshot(&replay);
}
