/* process.h: runs another of our programs as a child, at the far end of a socket. */
#pragma once

#include <sys/types.h>

#include "common/util.h"

#define PROCESS_NUMBER_BYTES 16

/*
 * Starts @arguments[0], which file_find_program() looks for, and returns our end of
 * a Unix socket of @type, or -errno. The child's end is its standard input or, with
 * @number, the descriptor that is written there for one of @arguments to point at.
 * Its standard output is our standard error.
 */
int process_start(const char *const *arguments, int type, char *number, pid_t *pid);

/* Returns the exit status, or minus the signal that killed it. */
int process_wait(pid_t pid);

/* Kills it and waits. Accepts 0. */
void process_kill(pid_t pid);
