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

static const struct menu_item *const menu[] = { &bpf_item, &el2_item, &etm_item };

int order_fail(struct order *order, int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(order->message, sizeof(order->message), format, arguments);
	va_end(arguments);
	return error;
}

int order_give(struct order *order, int fd)
{
	if (order->fd_count == OPENER_ANSWER_FDS)
		return order_fail(order, -E2BIG, "more than %d descriptors", OPENER_ANSWER_FDS);
	order->fds[order->fd_count++] = fd;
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

static int serve(struct order *order, uid_t uid)
{
	static struct opener_wire_request request;
	static int given[OPENER_MESSAGE_FDS];
	const ssize_t head_bytes = offsetof(struct opener_wire_request, body);
	ssize_t length =
		opener_wire_receive(PEER, &request, sizeof(request), given, &order->given_count);

	if (!may_order(uid))
		return order_fail(order, -EPERM, "user %u does not own the opener's socket", uid);
	if (length < 0)
		return order_fail(order, (int)length, "no request: %s", strerror((int)-length));
	if (length < head_bytes || request.version != OPENER_VERSION)
		return order_fail(order, -EPROTO,
				  "a request of another version: restart hyptraced");

	order->request = request.body;
	order->given_fds = given;
	request.item[sizeof(request.item) - 1] = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(menu); i++) {
		if (strcmp(menu[i]->name, request.item) != 0)
			continue;
		if ((size_t)(length - head_bytes) != menu[i]->request_bytes)
			return order_fail(order, -EPROTO, "a request for %s has %zu bytes, not %zd",
					  menu[i]->name, menu[i]->request_bytes,
					  length - head_bytes);
		return menu[i]->serve(order);
	}
	return order_fail(order, -ENOENT, "\"%s\" is not on the opener's menu", request.item);
}

static int reply(const struct order *order, struct opener_wire_answer *answer)
{
	size_t size = offsetof(struct opener_wire_answer, body);
	int result = 0;

	TEXT_SET(answer->message, order->message);
	if (answer->error)
		return opener_wire_send(PEER, answer, size, NULL, 0);

	for (size_t sent = 0; sent < order->fd_count && !result; sent += OPENER_MESSAGE_FDS)
		result = opener_wire_send(PEER, "", 1, order->fds + sent,
					  MIN(order->fd_count - sent, OPENER_MESSAGE_FDS));
	return result ?: opener_wire_send(PEER, answer, size + order->answer_bytes, NULL, 0);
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
	static struct order order;
	char byte;
	int result;

	if (recv(PEER, &byte, 1, MSG_PEEK) <= 0)
		return false;
	memset(&answer, 0, sizeof(answer));
	order = (struct order){ .answer = answer.body };
	answer.error = serve(&order, uid);
	result = reply(&order, &answer);
	opener_close_all(order.fds, order.fd_count);
	return result == 0 && may_order(uid);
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
