/*
 * ops.h: what the opener can be asked for. It holds CAP_SYS_ADMIN and the
 * daemon does not, so an item trusts no byte of its request, and takes no path,
 * program or perf_event_attr from it. The process serves one short connection
 * and exits, so an item need not free anything.
 */
#pragma once

#include "core/setting.h"
#include "kernel/opener_wire.h"

struct op_request {
	/* Of the item's request_bytes, and aligned to 8. */
	const void *body;
	const int *given_fds;
	size_t given_count;
	/* The caller has our privilege anyway, so the configuration does not bind it. */
	bool trusted;
	const char *tracefs;
	/* Ours alone, until reboot. */
	const char *runtime_dir;

	/* Zeroed, OPENER_ANSWER_BYTES long; set @answer_bytes to what is used. */
	void *answer;
	size_t answer_bytes;

	char message[256];
	size_t fd_count;
	int fds[OPENER_ANSWER_FDS];
};

struct opener_op {
	const char *name;
	size_t request_bytes;
	int (*serve)(struct op_request *op);
};

/* Adds @fd to the answer, after which it is closed. Fails the order past OPENER_ANSWER_FDS. */
int op_give(struct op_request *op, int fd);

/* Opens a file and gives it. On failure the message names the file. */
PRINTF(3, 4) int op_open(struct op_request *op, int flags, const char *format, ...);

/* Closes what was given, but for the first @kept. */
void op_take_back(struct op_request *op, size_t kept);

/* One section as the configuration has it now; NULL, with a message, if that is faulty. */
const void *op_settings(struct op_request *op, const struct setting_table *table);

/* Returns @error, a negative errno, and keeps a message that names the cause. */
PRINTF(3, 4) int op_fail(struct op_request *op, int error, const char *format, ...);

extern const struct opener_op bpf_op, el2_op, etm_op;
extern const struct opener_op instance_op, events_op, restore_op, kvm_exit_op, remote_op, pipes_op;
extern const struct opener_op hypercalls_op;

/* Puts the hypervisor's folder back as it was saved, by whichever opener. */
void remote_restore(const struct op_request *op);
