/* hyptraced-opener: serves one connection of the daemon, on standard input, and exits. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/text.h"
#include "core/log.h"
#include "programs/opener/ops.h"

#define PEER STDIN_FILENO

static const struct opener_op *const ops[] = { &bpf_op, &el2_op, &etm_op };

int op_fail(struct op_request *op, int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(op->message, sizeof(op->message), format, arguments);
	va_end(arguments);
	return error;
}

int op_give(struct op_request *op, int fd)
{
	if (op->fd_count == OPENER_ANSWER_FDS)
		return op_fail(op, -E2BIG, "more than %d descriptors", OPENER_ANSWER_FDS);
	op->fds[op->fd_count++] = fd;
	return 0;
}

/* The socket's mode alone would let in anyone with CAP_DAC_OVERRIDE. */
static bool may_order(uid_t uid)
{
	struct sockaddr_un address = { 0 };
	socklen_t size = sizeof(address) - 1;
	struct stat socket_file;

	if (uid == 0 || uid == geteuid())
		return true;
	return getsockname(PEER, (struct sockaddr *)&address, &size) == 0 &&
	       stat(address.sun_path, &socket_file) == 0 && socket_file.st_uid == uid;
}

static int serve(struct op_request *op, uid_t uid)
{
	static struct opener_wire_request request;
	static int given[SOCKET_FD_LIMIT];
	const ssize_t head_bytes = offsetof(struct opener_wire_request, body);
	ssize_t length;

	op->given_count = ARRAY_SIZE(given);
	length = socket_receive(PEER, (struct iovec){ &request, sizeof(request) }, given,
				&op->given_count, 0);
	if (!may_order(uid))
		return op_fail(op, -EPERM, "user %u does not own the opener's socket", uid);
	if (length < 0)
		return op_fail(op, (int)length, "no request: %s", strerror((int)-length));
	if (length < head_bytes || request.version != OPENER_VERSION)
		return op_fail(op, -EPROTO, "a request of another version: restart hyptraced");

	op->body = request.body;
	op->given_fds = given;
	request.item[sizeof(request.item) - 1] = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
		if (strcmp(ops[i]->name, request.item) != 0)
			continue;
		if ((size_t)(length - head_bytes) != ops[i]->request_bytes)
			return op_fail(op, -EPROTO, "a request for %s has %zu bytes, not %zd",
				       ops[i]->name, ops[i]->request_bytes, length - head_bytes);
		return ops[i]->serve(op);
	}
	return op_fail(op, -ENOENT, "\"%s\" is no operation of the opener", request.item);
}

static bool reply(const struct op_request *op, struct opener_wire_answer *answer)
{
	struct iovec data = { answer, offsetof(struct opener_wire_answer, body) };

	TEXT_SET(answer->message, op->message);
	data.iov_len += answer->error ? 0 : op->answer_bytes;
	for (size_t sent = 0; !answer->error && sent < op->fd_count; sent += SOCKET_FD_LIMIT)
		if (socket_send(PEER, (struct iovec){ "", 1 }, op->fds + sent,
				MIN(op->fd_count - sent, SOCKET_FD_LIMIT), 0) < 0)
			return false;
	return socket_send(PEER, data, NULL, 0, 0) >= 0;
}

static void prepare(void)
{
	const struct timeval patience = { .tv_sec = 30 };
	struct rlimit files;

	fcntl(PEER, F_SETFL, 0);
	setsockopt(PEER, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(PEER, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

/* False at the hang-up. CoreSight sinks need us alive while the daemon maps their rings. */
static bool serve_next(uid_t uid)
{
	static struct opener_wire_answer answer;
	static struct op_request op;
	bool replied;
	char byte;

	if (recv(PEER, &byte, 1, MSG_PEEK) <= 0)
		return false;
	memset(&answer, 0, sizeof(answer));
	op = (struct op_request){ .answer = answer.body };
	answer.error = serve(&op, uid);
	replied = reply(&op, &answer);
	close_all(op.fds, op.fd_count);
	return replied && may_order(uid);
}

int main(int argc, char **argv)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	log_set_name("hyptraced-opener");
	if (argc > 1 || getsockopt(PEER, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0) {
		log_error("this is a part of hyptraced; hyptraced-opener.socket starts it");
		return 2;
	}

	prepare();
	while (serve_next(peer.uid))
		continue;
	return 0;
}
