/* method.h: a call on the socket, as the part that answers it sees it. */
#pragma once

#include <sys/types.h>

#include "core/field.h"

/* What a method's call() or next() returns, unless it fails with call_fail(). */
enum call_result {
	CALL_DONE, /* call->reply is the last reply */
	CALL_MORE, /* call->reply is one of several */
	CALL_WAIT, /* nothing yet: next() is asked again after each tick */
};

struct call {
	/* As the method's table describes; what the caller left out is null. */
	const void *parameters;
	/* As the method's table describes; it is written out before the next call. */
	const void *reply;
	/* The method's own, from call() to close(). */
	void *state;
	uint64_t now_ns;
	/* The connection, borrowed: it shows an opener who is asking. */
	int fd;
	uid_t uid;
	/* The peer is root or, in a replay, the user who owns it. */
	bool root;
	/* Set by the method to have its FIELD_DETAIL fields written. */
	bool detail;
	/* Set by the method if the FIELD_PAGED lists of its last reply go on; see page(). */
	bool paged;
	/* A replay has reached its end, so a stream must give its last reply. */
	bool ended;
	char error[400];
};

enum method_flag {
	METHOD_ROOT_ONLY = 1 << 0,
	METHOD_STREAMS = 1 << 1, /* may return CALL_MORE, so the caller must set "more" */
	/* In a private replay it is called first, and sees the capture go by. */
	METHOD_FOLLOWS = 1 << 2,
};

/* A list of methods ends with one that has no name. */
struct method {
	const char *name; /* CamelCase, within the interface io.hyptraced */
	const char *help;
	const struct field_table *parameters; /* scalars only; NULL for none */
	const struct field_table *reply;
	/* In place of .reply, where the table is put together at start. */
	const struct field_table *(*describe)(void *self);
	unsigned int flags;
	int (*call)(void *self, struct call *call);
	/* After CALL_MORE or CALL_WAIT, and only while the client keeps up. */
	int (*next)(void *self, struct call *call);
	/*
	 * Gives more items of the reply's FIELD_PAGED list number @list, as the client takes
	 * them: none at the list's end. Sets *@table to describe them.
	 */
	struct field_list (*page)(void *self, struct call *call, size_t list,
				  const struct field_table **table);
	/* Optional. Runs once after call(), however the call ends. */
	void (*close)(void *self, struct call *call);
};

/*
 * Returns @error, a negative errno, and keeps a message that names the cause
 * and the remedy. -ENOENT reaches the caller as NotFound, -EINVAL as
 * InvalidRequest, -EBUSY as Busy, and any other as Failed.
 */
PRINTF(3, 4) int call_fail(struct call *call, int error, const char *format, ...);
