/* hyptraced-opener: serves one connection of the daemon, on standard input, and exits. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/file.h"
#include "common/socket.h"
#include "common/text.h"
#include "config.h"
#include "core/log.h"
#include "programs/opener/ops.h"

#define PEER STDIN_FILENO

/* Each list is one unit's, which has the capabilities for it. */
static const struct opener_op *const common_ops[] = { &bpf_op,	  &el2_op,     &instance_op,
						      &events_op, &restore_op, &kvm_exit_op,
						      &remote_op, &pipes_op,   &hypercalls_op,
						      NULL };
static const struct opener_op *const etm_ops[] = { &etm_op, NULL };
static const struct opener_op *const stand_in_ops[] = { &restore_op, &remote_op, &pipes_op, NULL };

struct service {
	const struct opener_op *const *ops;
	const char *tracefs;
	const char *runtime_dir;
	uid_t uid;
};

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

int op_open(struct op_request *op, int flags, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	int fd;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	fd = open(path, flags | O_CLOEXEC);
	return fd < 0 ? op_fail(op, -errno, "cannot open %s: %m", path) : op_give(op, fd);
}

void op_take_back(struct op_request *op, size_t kept)
{
	close_all(op->fds + kept, op->fd_count - kept);
	op->fd_count = kept;
}

const void *op_settings(struct op_request *op, const struct setting_table *table)
{
	static struct config config = { .partial = true };
	const void *values;

	config_free(&config);
	values = config_add(&config, table);
	if (config_read(&config, CONFIG_PATH, false) == 0)
		return values;
	op_fail(op, -EPERM, "the configuration is faulty; see `hyptraced --check-config`");
	return NULL;
}

static bool is_trusted(uid_t uid)
{
	return uid == 0 || uid == geteuid();
}

/* The socket's mode alone would let in anyone with CAP_DAC_OVERRIDE. */
static bool may_ask(uid_t uid)
{
	struct sockaddr_un address = { 0 };
	socklen_t size = sizeof(address) - 1;
	struct stat socket_file;

	if (is_trusted(uid))
		return true;
	return getsockname(PEER, (struct sockaddr *)&address, &size) == 0 &&
	       stat(address.sun_path, &socket_file) == 0 && socket_file.st_uid == uid;
}

static int serve(struct op_request *op, const struct opener_op *const *ops, uid_t uid)
{
	static struct opener_wire_request request;
	static int given[SOCKET_FD_LIMIT];
	const ssize_t head_bytes = offsetof(struct opener_wire_request, body);
	ssize_t length;

	op->given_fds = given;
	op->given_count = ARRAY_SIZE(given);
	length = socket_receive(PEER, (struct iovec){ &request, sizeof(request) }, given,
				&op->given_count, 0);
	if (!may_ask(uid))
		return op_fail(op, -EPERM, "user %u does not own the opener's socket", uid);
	if (length < 0)
		return op_fail(op, (int)length, "no request: %s", strerror((int)-length));
	if (length < head_bytes || request.version != OPENER_VERSION)
		return op_fail(op, -EPROTO, "a request of another version: restart hyptraced");

	op->body = request.body;
	request.item[sizeof(request.item) - 1] = '\0';
	for (size_t i = 0; ops[i]; i++) {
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

/* False at the hang-up. */
static bool serve_next(const struct service *service)
{
	static struct opener_wire_answer answer;
	static struct op_request op;
	bool replied;
	char byte;

	if (recv(PEER, &byte, 1, MSG_PEEK) <= 0)
		return false;
	memset(&answer, 0, sizeof(answer));
	op = (struct op_request){ .trusted = is_trusted(service->uid),
				  .tracefs = service->tracefs,
				  .runtime_dir = service->runtime_dir,
				  .answer = answer.body };
	answer.error = serve(&op, service->ops, service->uid);
	replied = reply(&op, &answer);
	close_all(op.fds, op.fd_count);
	close_all(op.given_fds, op.given_count);
	return replied && may_ask(service->uid);
}

static const char *find_tracefs(void)
{
	bool old_place = !file_exists("/sys/kernel/tracing/events") &&
			 file_exists("/sys/kernel/debug/tracing/events");

	return old_place ? "/sys/kernel/debug/tracing" : "/sys/kernel/tracing";
}

/* Only whoever starts us chooses. A test has a folder of plain files stand in for tracefs. */
static struct service choose_service(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "--etm") == 0)
		return (struct service){ etm_ops };
	if (argc == 3 && strcmp(argv[1], "--stand-in") == 0)
		return (struct service){ stand_in_ops, argv[2], argv[2] };
	if (argc == 1)
		return (struct service){ common_ops, find_tracefs(),
					 getenv(OPENER_DIR_VARIABLE) ?: "/run/hyptraced-opener" };
	return (struct service){ 0 };
}

int main(int argc, char **argv)
{
	struct service service = choose_service(argc, argv);
	struct ucred peer;
	socklen_t size = sizeof(peer);

	log_set_name("hyptraced-opener");
	if (!service.ops || getsockopt(PEER, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0) {
		log_error("this is a part of hyptraced; hyptraced-opener.socket starts it");
		return 2;
	}

	service.uid = peer.uid;
	prepare();
	while (serve_next(&service))
		continue;
	return 0;
}
