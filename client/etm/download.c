#include "etm/download.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reply.h"

struct target_file {
	FILE *file;
	/* Empty where the bytes go straight to their place, as to a pipe. */
	char partial[PATH_MAX];
};

static size_t write_base64(FILE *file, const char *text)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	unsigned char values[256] = { 0 };
	unsigned int bits = 0, count = 0;
	size_t size = 0;

	for (size_t i = 0; digits[i]; i++)
		values[(unsigned char)digits[i]] = i;
	for (; *text && *text != '='; text++) {
		bits = bits << 6 | values[(unsigned char)*text];
		count += 6;
		if (count >= 8) {
			count -= 8;
			putc_unlocked(bits >> count & 0xff, file);
			size++;
		}
	}
	return size;
}

static bool open_target(struct target_file *target, const char *path)
{
	struct stat status;

	if (strcmp(path, "-") == 0) {
		target->file = stdout;
	} else if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
		target->file = fopen(path, "we");
	} else {
		snprintf(target->partial, sizeof(target->partial), "%s.%d.partial", path, getpid());
		target->file = fopen(target->partial, "wxe");
	}
	return target->file;
}

static bool close_target(struct target_file *target, const char *path, bool keep)
{
	bool sound = !ferror(target->file);

	sound &= (target->file == stdout ? fflush(stdout) : fclose(target->file)) == 0;
	if (keep && sound && target->partial[0])
		sound = rename(target->partial, path) == 0;
	if (keep && !sound)
		fail("cannot write %s: %s", path, strerror(errno));
	if (target->partial[0] && !(keep && sound))
		unlink(target->partial);
	return keep && sound;
}

/* Tried before a long recording, and not held through it, which an interrupt would leave behind. */
static bool can_write(const char *path)
{
	struct target_file target = { 0 };
	struct stat status;

	if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
		return true;
	if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
		return true;
	if (!open_target(&target, path)) {
		fail("cannot write %s: %s", path, strerror(errno));
		return false;
	}
	close_target(&target, path, false);
	return true;
}

static json_t *receive(struct connection *connection, const char *path)
{
	struct target_file target = { 0 };
	bool continues = true;
	json_t *reply = connection_receive(connection, &continues);
	size_t bytes = 0;

	if (reply && !open_target(&target, path))
		fail("cannot write %s: %s", path, strerror(errno));
	while (target.file && reply) {
		bytes += write_base64(target.file, reply_text(reply, "data", ""));
		if (!continues)
			break;
		json_decref(reply);
		reply = connection_receive(connection, &continues);
	}
	if (!target.file || !close_target(&target, path, reply)) {
		json_decref(reply);
		return NULL;
	}
	json_object_del(reply, "data");
	json_object_set_new(reply, "bytes", json_integer(bytes));
	return reply;
}

json_t *etm_download(struct connection *connection, const char *method, json_t *parameters,
		     const char *path)
{
	if (!parameters) {
		fail("names must be UTF-8; name a binary by its build id");
		return NULL;
	}
	if (!can_write(path)) {
		json_decref(parameters);
		return NULL;
	}
	return connection_send(connection, method, parameters, true) ? receive(connection, path) :
								       NULL;
}
