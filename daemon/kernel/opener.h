/*
 * opener.h: asks hyptraced-opener for descriptors that need privilege, without
 * blocking the loop. Root, as when started by hand, runs it as a child.
 */
#pragma once

#include "kernel/opener_wire.h"

struct event_base;
struct opener_call;

/* What to tell a user when a call fails. */
#define OPENER_REMEDY "Start hyptraced-opener.socket, and see journalctl -u 'hyptraced-opener@*'."

/* Each try starts a process, so what keeps failing is asked for less and less. Begin with 0. */
static inline uint64_t opener_next_pause_ns(uint64_t pause_ns)
{
	return pause_ns ? MIN(2 * pause_ns, 3600 * NS_PER_S) : 5 * NS_PER_S;
}

struct opener_question {
	const char *item; /* one of the opener's operations */
	const void *body;
	size_t size;
	const int *fds; /* lent */
	size_t fd_count;
	/* For tests: a socket, or a command to run, in place of the machine's opener. */
	const char *socket_path;
	const char *const *command;
};

/* Borrowed for the callback. Keep a descriptor with TAKE_FD(); the rest are closed. */
struct opener_answer {
	int error; /* 0, or a negative errno with a message that names the cause */
	const char *message;
	const void *body;
	size_t size;
	int *fds;
	size_t fd_count;
	/* The error is not the opener's: it could not be reached, or fell silent. */
	bool unanswered;
};

/*
 * @done runs once, from the loop and never from within this call, also on
 * failure and after 90 s of silence. The call is freed when it returns. Until
 * then the opener is alive, and so its perf events still have an owner.
 */
struct opener_call *opener_ask(struct event_base *loop, const struct opener_question *question,
			       void (*done)(void *owner, struct opener_answer *answer),
			       void *owner);

/*
 * For threads other than the loop's: asks and waits. *@call starts as NULL and
 * keeps one opener alive, for further questions at most 30 s apart and 120 s in
 * all, until opener_cancel(). The answer is borrowed until the next of either.
 */
struct opener_answer opener_ask_and_wait(struct opener_call **call,
					 const struct opener_question *question);

/* Drops a call whose @done has not begun. Accepts NULL. */
void opener_cancel(struct opener_call *call);

/* Leaves a part of tracefs as it was found, and waits. Its files must be closed first. */
int opener_restore(const char *const *command, uint32_t part);
