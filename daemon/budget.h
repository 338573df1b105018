/*
 * budget.h: holds the daemon to its share of a CPU. Hypervisor and instruction
 * tracing give way first, fence events last; sums kept in the kernel never do.
 */
#pragma once

#include "views/hub.h"

extern const struct view_ops budget_view;
