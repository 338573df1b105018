/* sched_maps.h: the watched threads. sched.bpf.c makes these maps, and kvm.bpf.c borrows them. */
#pragma once

#include "kernel.h"
#include "sched_shared.h"

struct cfs_rq {
	int throttle_count;
	uint64_t throttled_clock_self_time;
	uint64_t throttled_clock_pelt_time;
} RELOCATED;

struct sched_entity {
	struct cfs_rq *cfs_rq;
} RELOCATED;

struct thread_info {
	uint32_t cpu;
	uint64_t preempt_count;
} RELOCATED;

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state; /* NOLINT(bugprone-reserved-identifier): the kernel's name */
	int prio;
	struct sched_entity se;
	unsigned long jobctl;
	int pid;
	int tgid;
	struct task_struct *group_leader;
	char comm[16];
} RELOCATED;

MAPPED_ARRAY(watching, struct sched_control);
MAPPED_ARRAY(watches, struct watch);

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, uint32_t);
} watch_of_tid SEC(".maps");

SHARED_INLINE void *array_at(void *array, uint32_t index)
{
	return bpf_map_lookup_elem(array, &index);
}

SHARED_INLINE uint32_t *find_watch_index(const struct sched_control *shared, uint32_t tid)
{
	return shared->filter[bounded(tid, WATCH_FILTER)] ?
		       bpf_map_lookup_elem(&watch_of_tid, &tid) :
		       NULL;
}

SHARED_INLINE struct watch *find_watch(const struct sched_control *shared, uint32_t tid)
{
	uint32_t *index = find_watch_index(shared, tid);

	return index ? bpf_map_lookup_elem(&watches, index) : NULL;
}
