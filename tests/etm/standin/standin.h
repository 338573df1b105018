/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A stand-in for CoreSight hardware, under the kernel's real CoreSight core.
 *
 * At the end of each window the source looks at the interrupted code. If that is
 * a loop with one branch, it writes the ETM trace of some turns of the loop, up
 * to the interrupted instruction. So the trace fits the code, the thread and the
 * callchain; its length and timing say nothing of silicon.
 */
#pragma once

#include <linux/coresight.h>
#include <linux/perf_event.h>

#define WINDOW_LIMIT_BYTES 16384

extern bool standin_trbe, standin_can_pause, standin_busy, standin_pulse_starts;
extern unsigned int standin_turns, standin_corrupt_every;

struct coresight_device *standin_add_source(struct device *parent, int cpu,
					    struct fwnode_handle *shared_sink);

/* A TRBE of @cpu, or for -1 the ETR. */
struct coresight_device *standin_add_sink(struct device *parent, int cpu);

/* From the source, on its own CPU, with interrupts off. */
void standin_sink_write(u8 trace_id, const u8 *bytes, size_t size);

/* The configuration pmu_pulse, and a PMU with cpu_cycles and trcextout1. */
int standin_pulse_add(void);
void standin_pulse_remove(void);
