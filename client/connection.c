#include "connection.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "private_replay.h"
#include "reply.h"

#define REPLY_LIMIT_BYTES (64U << 20)
/* Long enough for a daemon that the socket has just activated. */
#define REPLY_TIMEOUT_MS 45000

struct connection {
	struct target target;
	int fd;
	pid_t replay;
	bool quiet;
	bool more;
	char *input;
	size_t length;
	size_t capacity;
	char error[64];
	char message[768];
};

struct connection *connection_new(const struct target *target)
{
	struct connection *connection = calloc(1, sizeof(*connection));

	if (!connection)
		exit(fail("out of memory"));
	connection->target = *target;
	connection->fd = -1;
	if (!target->socket)
		connection->target.socket = DEFAULT_SOCKET;
	return connection;
}

/* Returns how a private replay ended, as process_wait() does. */
static int disconnect(struct connection *connection)
{
	pid_t replay = connection->replay;

	if (connection->fd >= 0)
		close(connection->fd);
	connection->fd = -1;
	connection->replay = 0;
	connection->length = 0;
	return replay > 0 ? process_wait(replay) : 0;
}

void connection_free(struct connection *connection)
{
	if (!connection)
		return;
	disconnect(connection);
	free(connection->input);
	free(connection);
}

void connection_set_quiet(struct connection *connection, bool quiet)
{
	connection->quiet = quiet;
}

const char *connection_message(const struct connection *connection)
{
	return connection->message;
}

const char *connection_error(const struct connection *connection)
{
	return connection->error;
}

static PRINTF(2, 3) bool report(struct connection *connection, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(connection->message, sizeof(connection->message), format, arguments);
	va_end(arguments);
	if (!connection->quiet)
		fail("%s", connection->message);
	return false;
}

static bool connect_to_daemon(struct connection *connection)
{
	const struct timeval timeout = { .tv_sec = REPLY_TIMEOUT_MS / 1000 };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = connection->target.socket;
	int error = ENAMETOOLONG;

	connection->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	setsockopt(connection->fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	if (strlen(path) < sizeof(address.sun_path)) {
		memcpy(address.sun_path, path, strlen(path));
		if (connect(connection->fd, (struct sockaddr *)&address, sizeof(address)) == 0)
			return true;
		error = errno;
	}
	disconnect(connection);
	if (error == EACCES) {
		snprintf(connection->error, sizeof(connection->error), "PermissionDenied");
		return report(connection,
			      "no permission for %s; use sudo or join the group hyptraced", path);
	}
	return report(connection,
		      "no daemon at %s (%s); run `systemctl start hyptraced`, or read a capture "
		      "with --file",
		      path, strerror(error));
}

static bool report_loss(struct connection *connection)
{
	int status = disconnect(connection);

	if (!connection->target.file)
		return report(connection,
			      "the daemon closed the connection; see `journalctl -u hyptraced`");
	if (status < 0)
		return report(connection,
			      "the reader of %s died of signal %d; the file may be damaged",
			      connection->target.file, -status);
	/* It has said why on standard error. */
	snprintf(connection->message, sizeof(connection->message), "%s could not be replayed",
		 connection->target.file);
	return false;
}

static bool connect_once(struct connection *connection)
{
	if (connection->fd >= 0)
		return true;
	if (!connection->target.file)
		return connect_to_daemon(connection);
	connection->fd = private_replay_start(&connection->target, &connection->replay);
	return connection->fd >= 0 ||
	       report(connection, "cannot start hyptraced-replay: %s; install hyptraced again",
		      strerror(-connection->fd));
}

bool connection_send(struct connection *connection, const char *method, json_t *parameters,
		     bool more)
{
	json_auto_t *request = json_pack("{s:s+, s:o*, s:b}", "method", "io.hyptraced.", method,
					 "parameters", parameters, "more", more);
	char text[8192] = "";
	size_t length = json_dumpb(request, text, sizeof(text) - 1, JSON_COMPACT);

	connection->error[0] = '\0';
	connection->more = more;
	if (!length || length >= sizeof(text))
		return report(connection, "the request is too long, or is not valid UTF-8");
	if (!connect_once(connection))
		return false;
	return send(connection->fd, text, length + 1, MSG_NOSIGNAL) == (ssize_t)length + 1 ||
	       report_loss(connection);
}

bool connection_wait(struct connection *connection, int timeout_ms)
{
	struct pollfd readable = { .fd = connection->fd, .events = POLLIN };

	return connection->fd < 0 ||
	       (connection->length && memchr(connection->input, '\0', connection->length)) ||
	       poll(&readable, 1, timeout_ms) > 0;
}

static bool make_room(struct connection *connection)
{
	size_t capacity = connection->capacity ? connection->capacity * 2 : 65536;
	char *input;

	if (connection->length < connection->capacity)
		return true;
	input = capacity <= REPLY_LIMIT_BYTES ? realloc(connection->input, capacity) : NULL;
	if (!input) {
		disconnect(connection);
		return report(
			connection,
			"the reply is larger than 64 MiB; on a host of many VMs use `snapshot "
			"--worst N`, and else check that the socket is hyptraced's");
	}
	connection->input = input;
	connection->capacity = capacity;
	return true;
}

static bool read_more(struct connection *connection)
{
	struct pollfd readable = { .fd = connection->fd, .events = POLLIN };
	ssize_t count;
	int ready;

	if (!make_room(connection))
		return false;
	ready = poll(&readable, 1, connection->more || connection->replay ? -1 : REPLY_TIMEOUT_MS);
	if (ready < 0)
		return errno == EINTR || report_loss(connection);
	if (!ready) {
		disconnect(connection);
		return report(
			connection,
			"the daemon gave no answer in 45 s; see `systemctl status hyptraced`");
	}
	count = read(connection->fd, connection->input + connection->length,
		     connection->capacity - connection->length);
	if (count <= 0)
		return report_loss(connection);
	connection->length += count;
	return true;
}

static void report_error(struct connection *connection, const char *error, const json_t *details)
{
	const char *name = strrchr(error, '.') ? strrchr(error, '.') + 1 : error;
	const char *message = reply_text(details, "message", NULL);

	snprintf(connection->error, sizeof(connection->error), "%s", name);
	if (message)
		report(connection, "%s", message);
	else if (strcmp(name, "PermissionDenied") == 0)
		report(connection, "only root may do that; use sudo");
	else if (strcmp(name, "InvalidParameter") == 0)
		report(connection,
		       "the daemon refused the value of \"%s\": too long, or of the wrong kind",
		       reply_text(details, "parameter", "?"));
	else
		report(connection, "the daemon answered %s; is it older than this hyptracectl?",
		       error);
}

json_t *connection_receive(struct connection *connection, bool *continues)
{
	json_auto_t *reply = NULL;
	size_t searched = 0;
	const char *end;

	*continues = false;
	while (searched == connection->length ||
	       !(end = memchr(connection->input + searched, '\0', connection->length - searched))) {
		searched = connection->length;
		if (connection->fd < 0 || !read_more(connection))
			return NULL;
	}
	reply = json_loadb(connection->input, end - connection->input, 0, NULL);
	connection->length -= end + 1 - connection->input;
	memmove(connection->input, end + 1, connection->length);

	if (reply_text(reply, "error", NULL)) {
		report_error(connection, reply_text(reply, "error", NULL),
			     reply_get(reply, "parameters"));
		return NULL;
	}
	if (!json_is_object(reply_get(reply, "parameters"))) {
		report(connection, "the answer is not hyptraced's; check the socket's path");
		return NULL;
	}
	*continues = json_is_true(reply_get(reply, "continues"));
	return json_incref(reply_get(reply, "parameters"));
}

json_t *connection_call(struct connection *connection, const char *method, json_t *parameters)
{
	bool continues;

	if (!connection_send(connection, method, parameters, false))
		return NULL;
	return connection_receive(connection, &continues);
}

json_t *call_once(const struct target *target, const char *method, json_t *parameters)
{
	CLEANUP(connection_cleanup) struct connection *connection = connection_new(target);

	return connection_call(connection, method, parameters);
}
