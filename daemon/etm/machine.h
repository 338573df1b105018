/* machine.h: what sysfs says of this machine's CoreSight. */
#pragma once

#include <sys/utsname.h>

#include "formats/trace_unit.h"
#include "kernel/opener_etm.h"

/* The PMU is there, with a trace unit on some CPU. */
bool machine_has_coresight(void);

/*
 * False if @cpu is offline or has no ETMv4 or ETE. Leaves configr and trace_id 0. Each
 * register that is read interrupts that CPU, so they are remembered. For one thread at a time.
 */
bool machine_read_unit(unsigned int cpu, struct trace_unit *unit);

/* After a driver has come or gone. Any thread may call it. */
void machine_forget_units(void);

/* @chosen is the setting `cpus`. With none, the CPUs that were set apart are left alone. */
bool machine_may_trace(unsigned int cpu, const char *chosen);

/* Whether exclude_guest keeps guests out of @cpu's trace. */
bool machine_filters_guests(unsigned int cpu);

/* A TRBE. @sink is the one that the configuration names, or "". */
bool machine_has_own_sink(unsigned int cpu, const char *sink);

/* perf_event_max_sample_rate; 0 if it is unknown. */
uint64_t machine_sample_limit(void);

/* The shortest period, in cycles, that keeps strobing far from being throttled. */
uint64_t machine_least_period(void);

size_t machine_ring_bytes(uint64_t wanted_bytes, size_t page_bytes);

/* 1 or 0 for a list such as "0-3,8"; -EINVAL if it is none. */
int cpu_list_has(const char *list, unsigned long cpu);

/* Nothing but the release, as uname() has it, tells of these. */
struct utsname machine_name(void);
bool kernel_has_trace_id(const char *release, unsigned int cpu);
bool kernel_gives_build_ids(const char *release);
