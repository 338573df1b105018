/* The daemon's side of the opener, against a stand-in on a socket of the test's own. */
#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/socket.h"
#include "common/text.h"
#include "core/memory.h"
#include "kernel/opener_bpf.h"

#include <cmocka.h>

struct rig {
	char folder[32];
	struct sockaddr_un address;
	int listener;
	struct event_base *loop;
	int answers;
	int error;
	char message[256];
	size_t fd_count;
	int kept, dropped;
};

static int set_up(void **state)
{
	struct rig *rig = *state = memory_new(1, sizeof(*rig));

	TEXT_SET(rig->folder, "/tmp/test_opener.XXXXXX");
	rig->address.sun_family = AF_UNIX;
	snprintf(rig->address.sun_path, sizeof(rig->address.sun_path), "%s/socket",
		 mkdtemp(rig->folder));
	rig->listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	rig->loop = event_base_new();
	return bind(rig->listener, (struct sockaddr *)&rig->address, sizeof(rig->address)) ||
	       listen(rig->listener, 1);
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	event_base_free(rig->loop);
	close(rig->listener);
	unlink(rig->address.sun_path);
	rmdir(rig->folder);
	free(rig);
	return 0;
}

static void on_done(void *owner, struct opener_answer *answer)
{
	struct rig *rig = owner;

	rig->answers++;
	rig->error = answer->error;
	rig->fd_count = answer->fd_count;
	TEXT_SET(rig->message, answer->message);
	if (answer->fd_count > 1) {
		rig->kept = TAKE_FD(answer->fds[0]);
		rig->dropped = answer->fds[1];
	}
}

static struct opener_call *ask(struct rig *rig)
{
	struct opener_question question = { "item", "abc", 3,
					    .socket_path = rig->address.sun_path };

	return opener_ask(rig->loop, &question, on_done, rig);
}

static int take_request(const struct rig *rig)
{
	struct opener_wire_request request;
	int peer = accept(rig->listener, NULL, NULL);

	assert_int_equal(recv(peer, &request, sizeof(request), 0),
			 offsetof(struct opener_wire_request, body) + 3);
	assert_string_equal(request.item, "item");
	return peer;
}

static void descriptors_come_in_several_messages_without_blocking(void **state)
{
	static const struct opener_wire_answer answer;
	struct rig *rig = *state;
	int fds[SOCKET_FD_LIMIT];
	CLEANUP(cleanup_close) int peer = (ask(rig), take_request(rig));

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = rig->listener;
	for (int i = 0; i < 3; i++)
		assert_int_equal(
			socket_send(peer, (struct iovec){ "", 1 }, fds, ARRAY_SIZE(fds), 0), 1);
	event_base_loop(rig->loop, EVLOOP_NONBLOCK);
	assert_int_equal(rig->answers, 0);

	send(peer, &answer, sizeof(answer), 0);
	event_base_dispatch(rig->loop);
	assert_int_equal(rig->error, 0);
	assert_int_equal(rig->fd_count, 3 * SOCKET_FD_LIMIT);
	assert_int_equal(fcntl(rig->dropped, F_GETFD), -1);
	assert_int_equal(close(rig->kept), 0);
}

static void an_opener_that_dies_is_an_error(void **state)
{
	struct rig *rig = *state;
	int peer = (ask(rig), take_request(rig));

	socket_send(peer, (struct iovec){ "", 1 }, &rig->listener, 1, 0);
	close(peer);
	event_base_dispatch(rig->loop);
	assert_int_equal(rig->error, -ECONNRESET);
	assert_int_equal(rig->fd_count, 0);
}

static void a_missing_socket_is_told_from_the_loop(void **state)
{
	struct rig *rig = *state;

	unlink(rig->address.sun_path);
	ask(rig);
	assert_int_equal(rig->answers, 0);
	event_base_dispatch(rig->loop);
	assert_int_equal(rig->answers, 1);
	assert_string_equal(rig->message,
			    "cannot reach hyptraced-opener: No such file or directory");
}

static void a_cancelled_call_hangs_up_and_is_never_answered(void **state)
{
	struct rig *rig = *state;
	struct opener_call *call = ask(rig);
	CLEANUP(cleanup_close) int peer = take_request(rig);
	char byte;

	opener_cancel(call);
	event_base_dispatch(rig->loop);
	assert_int_equal(rig->answers, 0);
	assert_int_equal(recv(peer, &byte, 1, 0), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(descriptors_come_in_several_messages_without_blocking),
		TEST(an_opener_that_dies_is_an_error),
		TEST(a_missing_socket_is_told_from_the_loop),
		TEST(a_cancelled_call_hangs_up_and_is_never_answered),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
