/*
 * ask: puts one request to an opener as the daemon would, and prints the refusal or, for
 * ETM's list of code, the processes in it. For test guests only.
 *
 *	ask instance|events PART | remote EVENTS | group SCOPE | kernel | code PID | OTHER
 *
 * ASK_SOCKET names another socket to ask. With ASK_WITH it shows its own connection to
 * that socket, as if it were a client's.
 */
#include <string.h>

#include "common/file.h"
#include "common/socket.h"
#include "common/text.h"
#include "kernel/opener.h"
#include "kernel/opener_etm.h"
#include "kernel/opener_tracefs.h"

static struct opener_question pose(const char *verb, const char *word)
{
	static struct tracefs_request tracefs = { .ring_bytes = 65536 };
	static struct remote_request remote = { .ring_bytes = 65536 };
	static struct etm_request etm = { .strobing = STROBING_TIMED };
	uint32_t number = strtoul(word, NULL, 10);

	tracefs.part = number;
	TEXT_SET(remote.events, word);
	if (!strcmp(verb, "instance") || !strcmp(verb, "events"))
		return (struct opener_question){ verb, &tracefs, sizeof(tracefs) };
	if (!strcmp(verb, "remote"))
		return (struct opener_question){ verb, &remote, sizeof(remote) };
	if (!strcmp(verb, "group"))
		etm.scope = number;
	else if (!strcmp(verb, "kernel"))
		etm.operation = ETM_COPY_KERNEL;
	else if (!strcmp(verb, "code"))
		etm = (struct etm_request){ ETM_LIST_CODE, .pid_count = 1, .pids = { number } };
	else
		return (struct opener_question){ verb };
	return (struct opener_question){ "etm", &etm, sizeof(etm) };
}

int main(int argc, char **argv)
{
	struct opener_question question;
	struct opener_call *call = NULL;
	struct opener_answer answer;
	struct etm_mapping mapping;
	int shown;

	if (argc < 2 || !file_exists("/etc/hyptraced-test-guest")) {
		fputs("ask takes a request, and runs only in a test guest\n", stderr);
		return 2;
	}
	question = pose(argv[1], argv[2] ?: "");
	question.socket_path = getenv("ASK_SOCKET");
	shown = getenv("ASK_WITH") ? socket_connect(getenv("ASK_WITH"), SOCK_STREAM) : -1;
	question.fds = &shown;
	question.fd_count = shown >= 0;
	answer = opener_ask_and_wait(&call, &question);
	puts(answer.error ? answer.message : "granted");
	if (!answer.error && !strcmp(argv[1], "code") &&
	    pread(answer.fds[0], &mapping, sizeof(mapping), 0) > 0)
		printf("%u\n", mapping.pid);
	opener_cancel(call);
	return 0;
}
