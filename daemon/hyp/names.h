/* names.h: what a hypercall's or an SMC's number stands for. */
#pragma once

#include "common/util.h"

#define HYPERCALL_NUMBER_LIMIT 256
#define HYPERCALL_NAME_BYTES 56

/* Of one kernel, as the numbers differ between them. Starts zeroed. */
struct hypercall_names {
	char names[HYPERCALL_NUMBER_LIMIT][HYPERCALL_NAME_BYTES];
};

/*
 * From raw BTF, or a vmlinux that has it. It may block. -ENODATA if the file is BTF with no
 * hypercalls, and -ENOEXEC if it is none.
 */
int hypercall_names_read(struct hypercall_names *names, const char *path);

/* What a user is told of that function's @error, to follow the file's name and a colon. */
const char *hypercall_names_fault(int error);

/* NULL if it has none. */
static inline const char *hypercall_name(const struct hypercall_names *names, uint64_t number)
{
	return number < HYPERCALL_NUMBER_LIMIT && names->names[number][0] ? names->names[number] :
									    NULL;
}

/* The standard name of a PSCI, SMCCC, TRNG or FF-A function; or NULL. */
const char *smc_name(uint64_t id);
