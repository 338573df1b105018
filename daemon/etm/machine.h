/* machine.h: what sysfs says of this machine's CoreSight. */
#pragma once

#include "etm/protocol.h"
#include "kernel/opener_etm.h"

/* The PMU is there, with a trace unit on some CPU. */
bool machine_has_coresight(void);

/* False if @cpu is offline or has no ETMv4 or ETE. Leaves configr and trace_id 0. */
bool machine_read_unit(unsigned int cpu, struct trace_unit *unit);

/* A TRBE. @sink is the one that the configuration names, or "". */
bool machine_has_own_sink(unsigned int cpu, const char *sink);

/* The shortest period, in cycles, that keeps strobing far from being throttled. */
uint64_t machine_least_period(void);
