/* events.h: the scheduler's tracepoints, from a capture into a watch for every thread. */
#pragma once

#include "kernel/event.h"
#include "sched/model.h"

/* The threads that ran last; a vCPU that is pushed out ends. */
#define SCHED_CAPTURE_THREADS 8192

extern const struct event_shape sched_shapes[];

struct sched_events;

struct sched_events *sched_events_new(struct sched_model *model);
void sched_events_free(struct sched_events *events);

void sched_events_feed(struct sched_events *events, const struct trace_event *event);
void sched_events_gap(struct sched_events *events, uint64_t time_ns);

/* NULL if the capture has not named this thread. */
struct watch *sched_events_find(const struct sched_events *events, uint32_t tid);
struct watch *sched_events_follow(struct sched_events *events, uint32_t tid);

uint64_t sched_events_count(const struct sched_events *events);
