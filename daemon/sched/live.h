/* live.h: the programs of bpf/sched.bpf.c, and who is watched by them. */
#pragma once

#include "sched/model.h"

struct sched_live;

/* All are borrowed; it keeps @status. */
struct sched_live *sched_live_new(const struct environment *environment, struct sched_model *model,
				  struct status *status);
void sched_live_free(struct sched_live *live);

/* As sched_programs(); it starts them if they are not. */
const struct opener_bpf *sched_live_start(struct sched_live *live, uint32_t vcpus);
void sched_live_stop(struct sched_live *live);

/* Ends the watches that nobody wants any more. Returns when it next needs to run. */
uint64_t sched_live_tick(struct sched_live *live, uint64_t now_ns);
void sched_live_drain(struct sched_live *live);

void sched_live_watch(struct sched_live *live, uint32_t tid, uint64_t now_ns);

/* Both are borrowed until the next call; NULL if there is none. */
struct watch *sched_live_find(struct sched_live *live, uint32_t tid);
struct watch *sched_live_at(struct sched_live *live, uint32_t index);

void sched_live_drop_vcpus(struct sched_live *live);

/* Since when the hooks have surely seen every switch; NEVER while nobody is watched. */
uint64_t sched_live_watching_since_ns(struct sched_live *live);
