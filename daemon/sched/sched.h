/*
 * sched.h: what the collector "kvm" needs of the scheduler beyond core/activity.h:
 * the clock of each vCPU's thread, which its sums are taken against.
 */
#pragma once

#include "core/collector.h"
#include "kernel/opener_bpf.h"
#include "sched_state.h"

struct sched;

/* What the source can see. */
enum sched_sight {
	SEES_SWITCHES = 1 << 0,
	SEES_WAKEUPS = 1 << 1,
	SEES_WAKERS = 1 << 2,
};

/* It may be told of threads that are no vCPUs too. */
struct sched_listener {
	void *owner;
	/* A wait of the watch's least_ns or more has ended. */
	void (*waited)(void *owner, uint32_t tid, struct interval when, unsigned int cpu);
	/* The thread has ended. In a replay its watch goes when this returns. */
	void (*ended)(void *owner, uint32_t tid);
	/* Live: the programs have been loaded, or have failed to. */
	void (*loaded)(void *owner);
};

void sched_listen(struct sched *sched, const struct sched_listener *listener);
unsigned int sched_sight(const struct sched *sched);
const struct status *sched_status(const struct sched *sched);
uint64_t sched_lost_spans(const struct sched *sched);

/*
 * A copy of @watch's clock as if its state ended at @now_ns, so that its culprits
 * include a wait that goes on. False if the kernel was writing it.
 */
bool sched_read_clock(const struct sched *sched, const struct watch *watch, uint64_t now_ns,
		      struct thread_clock *clock);

/* Replay: the watch of @tid, which stays at its address until ended() is called. */
struct watch *sched_follow(struct sched *sched, uint32_t tid);
/* Replay: what any thread did just before @time_ns is not known. */
void sched_gap(struct sched *sched, uint64_t time_ns);

/*
 * Live: the programs whose maps KVM's borrow, with room for @vcpus. NULL until
 * loaded() has been called; asking for more room loads them anew.
 */
const struct opener_bpf *sched_programs(struct sched *sched, uint32_t vcpus);
/* Live: borrowed until the next call of any of these; NULL if it cannot be mapped. */
struct watch *sched_watch_at(struct sched *sched, uint32_t index);
/* Live: hands on the waits that have ended. */
void sched_drain(struct sched *sched);
/* Live: KVM's programs have gone, and no watch is a vCPU's any more. */
void sched_drop_vcpus(struct sched *sched);
