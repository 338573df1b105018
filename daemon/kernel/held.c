#include "kernel/held.h"

#include <errno.h>
#include <string.h>

#include "common/socket.h"
#include "common/text.h"
#include "core/memory.h"

int held_ask(struct held *held, struct opener_call **call, const struct opener_question *question,
	     size_t size)
{
	struct opener_answer answer = opener_ask_and_wait(call, question);

	held_close(held);
	if (!answer.error && answer.size != size)
		answer = (struct opener_answer){ -EPROTO, "the opener is of another version" };
	*held = (struct held){ answer.error, answer.unanswered };
	TEXT_SET(held->message, answer.message);
	if (answer.error)
		return answer.error;
	held->body = memcpy(memory_new(1, size), answer.body, size);
	held->fds = memory_new(answer.fd_count + 1, sizeof(int));
	for (; held->fd_count < answer.fd_count; held->fd_count++)
		held->fds[held->fd_count] = TAKE_FD(answer.fds[held->fd_count]);
	return 0;
}

void held_close(struct held *held)
{
	close_all(held->fds, held->fd_count);
	held->fd_count = 0;
	free(TAKE_PTR(held->fds));
	free(TAKE_PTR(held->body));
}

ssize_t held_read(int fd, char *out, size_t size)
{
	size_t used = 0;
	ssize_t got = 0;

	while (used < size - 1 && (got = pread(fd, out + used, size - 1 - used, (off_t)used)) > 0)
		used += got;
	out[used] = '\0';
	return got < 0 ? -errno : (ssize_t)used;
}

int held_is_on(int fd)
{
	char text[2];
	ssize_t result = held_read(fd, text, sizeof(text));

	return result < 0 ? (int)result : text[0] == '1';
}

/* A seq_file takes no pwrite(). */
int held_switch(int fd, bool on)
{
	lseek(fd, 0, SEEK_SET);
	return write(fd, on ? "1" : "0", 1) < 0 ? -errno : 0;
}
