/* reasons.h: the running kernel's own names for the exit codes of kvm_shared.h. */
#pragma once

#include "common/util.h"

/* The number in hexadecimal, as the kernel prints it, if it has no name. */
void kvm_reason_name(char *name, size_t size, const char *tracefs, uint64_t code);
