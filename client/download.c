#include "download.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "reply.h"
#include "saving.h"

/*
 * Tried before a long recording, and not held through it, which an interrupt would leave
 * behind. To open a pipe would end it for its reader, and a link would empty its file.
 */
static bool can_write(const char *path)
{
	CLEANUP(saving_cleanup) struct saving trial = { 0 };
	struct stat status;

	if (lstat(path, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISLNK(status.st_mode)))
		return true;
	return saving_begin(&trial, path);
}

static void save_piece(struct saving *saving, const json_t *reply)
{
	size_t size;
	char *bytes = reply_bytes(reply, "data", &size);

	saving_write(saving, bytes, size);
	free(bytes);
}

static json_t *receive(struct connection *connection, const char *path)
{
	CLEANUP(saving_cleanup) struct saving saving = { 0 };
	bool continues = true;
	json_auto_t *reply = connection_receive(connection, &continues);

	if (!reply || !saving_begin(&saving, path))
		return NULL;
	save_piece(&saving, reply);
	while (continues) {
		json_decref(reply);
		reply = connection_receive(connection, &continues);
		if (!reply)
			return NULL;
		save_piece(&saving, reply);
	}
	if (!saving_finish(&saving))
		return NULL;
	json_object_del(reply, "data");
	json_object_set_new(reply, "bytes", json_integer((json_int_t)saving.bytes));
	return json_incref(reply);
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
