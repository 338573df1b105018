/*
 * cpu_waits.h: when threads were ready to run and had no CPU. Live, only the
 * threads that took part in recent frames are traced, and only while frames
 * flow. In a replay it takes every thread of the capture's sched events.
 */
#pragma once

#include "kernel/event.h"

/* Shorter waits are the ordinary cost of a wake-up, and are not kept. */
#define CPU_WAIT_LEAST_NS (50 * NS_PER_US)

struct cpu_waits;

struct cpu_waits *cpu_waits_new(const struct environment *environment);
void cpu_waits_free(struct cpu_waits *waits);
void cpu_waits_restore(const struct environment *environment);

const struct span_ring *cpu_waits_spans(const struct cpu_waits *waits);

/* Live only. It learns of threads from @fences. Returns when it next needs to run. */
uint64_t cpu_waits_tick(struct cpu_waits *waits, const struct span_ring *fences, bool enabled,
			uint64_t now_ns);

void cpu_waits_feed(void *self, const struct trace_event *event);
void cpu_waits_gap(void *self, unsigned int cpu, uint64_t count, uint64_t time_ns);

struct activity_source cpu_waits_activity(struct cpu_waits *waits);
