/*
 * Preloaded into a real Wayland client, it holds back what the client sends.
 *
 *   STALL="compute|block|sleep MS EVERY"   stalls for MS before every EVERYth message
 *   STALL="pace MS 1"                      sends no more than one message in MS
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void sleep_until(long long time_ns)
{
	struct timespec until = { time_ns / 1000000000, time_ns % 1000000000 };

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/* The parent of a vfork() sleeps uninterruptibly, as it would on a disk. */
static void block_until(long long time_ns)
{
	/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	pid_t child = vfork();

	if (!child) {
		sleep_until(time_ns);
		_exit(0);
	}
	/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	waitpid(child, NULL, 0);
}

static void stall(const char *how, long long length_ns)
{
	long long until_ns = now_ns() + length_ns;

	if (!strncmp(how, "pace", strlen("pace")))
		sleep_until(until_ns - until_ns % length_ns);
	else if (!strncmp(how, "block", strlen("block")))
		block_until(until_ns);
	else if (!strncmp(how, "sleep", strlen("sleep")))
		sleep_until(until_ns);
	else
		while (now_ns() < until_ns)
			for (volatile int spin = 0; spin < 10000; spin++)
				;
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	static long long sent;
	const char *plan = getenv("STALL");
	char *rest;

	if (plan && strchr(plan, ' ')) {
		double ms = strtod(strchr(plan, ' '), &rest);

		if (++sent % strtoll(rest, NULL, 10) == 0)
			stall(plan, (long long)(ms * 1e6));
	}
	return syscall(SYS_sendmsg, fd, message, flags);
}
