/*
 * model.h: follows each CPU in and out of the hypervisor. It is pure: no I/O and
 * no clock. Each CPU's events must come in order; CPUs may lag each other.
 */
#pragma once

#include "hyp/clock.h"
#include "hyp/span_kinds.h"
#include "hyp/tally.h"

/* The kernel looks for new events every 100 ms. Before this long ago, we have them all. */
#define HYP_SETTLE_NS (300 * NS_PER_MS)

/* Where a CPU has been since its last event. */
enum hyp_phase {
	HYP_PHASE_BLIND, /* not traced, or events were lost */
	HYP_PHASE_FRESH, /* traced, and no event yet */
	HYP_PHASE_HYP,
	HYP_PHASE_HOST,
	HYP_PHASE_GUEST,
	HYP_PHASE_FIRMWARE,
	HYP_PHASE_OUTSIDE, /* out of the hypervisor; the source does not say where */
};

struct hyp_cpu_sums {
	uint64_t events;
	uint64_t lost_events;
	uint64_t gaps;
	uint64_t stays;
	uint64_t unpaired;
	uint64_t clock_steps;
	uint64_t hotplugs;
	uint64_t hyp_ns;
	uint64_t host_ns;
	uint64_t guest_ns;
	uint64_t firmware_ns;
	uint64_t outside_ns;
	uint64_t max_stay_ns;
};

struct hyp_cpu {
	uint32_t number;
	enum hyp_phase phase;
	uint64_t since_ns;
	struct hyp_clock clock;
	/* Its clock has been seen in the host since it was last blind. */
	bool anchored;
	/* The last break of the model that it has been through. */
	uint64_t breaks;
	/* Of the stay or guest run under way. */
	struct hyp_reason_tally *reason;
	struct hyp_stay_detail detail;
	uint32_t tid;
	struct hyp_vcpu_tally *vcpu_cache;
	/* A loss marker has no time, so it waits for the next event. */
	uint64_t lost_events;
	bool lost;
	/* Its reader is catching up; and the time that would have been settled when we saw so. */
	bool behind;
	uint64_t behind_at_ns;

	struct rolling sums;
	struct hyp_cpu_sums rows[ROLLING_ROWS];
	struct histogram lengths;
};

/* For report.c to read; all else goes through the functions below. */
struct hyp_model {
	struct hyp_tally tally;
	struct hyp_cpu *cpus[CPU_LIMIT];
	uint32_t cpu_end;
	/* NULL until hypercalls are probed. */
	struct hypercalls *calls;
	uint64_t lost_calls;

	/* When tracing began; in a capture, its first event. NEVER before that. */
	uint64_t started_ns;
	uint64_t latest_ns;
	/* We have every event before this, so the windows end here. */
	uint64_t settled_ns;
	/* The source watches all the time; a capture cannot prove that it did. */
	bool live;

	/* The last time that nothing was traced; to_ns is NEVER while it lasts. */
	struct interval pause;
	/* It may have begun as early as this, so later silence proves nothing. */
	uint64_t pause_earliest_ns;
	/* Gap spans tell of it up to here. */
	uint64_t pause_told_ns;
	const char *pause_reason;
	uint64_t breaks;

	uint64_t summed_second;
	uint64_t events;
	uint64_t odd_lines;
	uint32_t resolution_ns;
	bool names_reasons;
	bool names_vcpus;
};

/* @environment, which says who a vCPU is, may be NULL. A CPU takes its memory when it first occurs.
 */
struct hyp_model *hyp_model_new(struct span_ring *spans, const struct environment *environment);
void hyp_model_free(struct hyp_model *model);

/* Makes model->calls if it is not there yet. */
struct hypercalls *hyp_model_calls(struct hyp_model *model);

/* Returns the event's time with the clock's jumps undone. */
uint64_t hyp_model_feed(struct hyp_model *model, const struct hyp_event *event);

/* The same for many of one CPU, at less cost. They have nanoseconds, vCPUs and known reasons. */
void hyp_model_feed_edges(struct hyp_model *model, uint32_t cpu, const struct hyp_edge *edges,
			  size_t count);

/* A live source now reads @cpu, so its silence means that it is not in the hypervisor. */
void hyp_model_watch(struct hyp_model *model, uint32_t cpu, uint64_t time_ns);
void hyp_model_count_hotplug(struct hyp_model *model, uint32_t cpu, uint64_t time_ns);

/*
 * Nothing is traced between these two, or nothing can be trusted. The pause began at
 * some time in @start. Events from before it may still follow. @reason must outlive the model.
 */
void hyp_model_pause(struct hyp_model *model, struct interval start, const char *reason);
void hyp_model_resume(struct hyp_model *model, uint64_t time_ns);

/* @cpu's pipe may hold more than it just gave, so the model cannot settle past its last event. */
void hyp_model_expect_more(struct hyp_model *model, uint32_t cpu, bool more);

/* No other CPU has an event from before @settled_ns to come. Returns the next such time that
 * matters. */
uint64_t hyp_model_settle(struct hyp_model *model, uint64_t settled_ns);

/* The capture ends at @end_ns. */
void hyp_model_finish(struct hyp_model *model, uint64_t end_ns);

/* Up to when @cpu's silence is known to be that: settled_ns, or the start of a pause. */
uint64_t hyp_model_silent_until(const struct hyp_model *model, const struct hyp_cpu *cpu);

/* The member of struct hyp_cpu_sums that the time since @cpu's last event is due to; or 0. */
size_t hyp_model_open_column(const struct hyp_model *model, const struct hyp_cpu *cpu);
