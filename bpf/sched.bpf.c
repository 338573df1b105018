/*
 * Follows the watched threads through the scheduler. While nobody is watched a
 * hook returns at once; otherwise a switch leaves one record in its CPU's ring.
 */
#include "sched_maps.h"

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400
#define TASK_RTLOCK_WAIT 0x1000
#define TASK_FROZEN 0x8000
#define JOBCTL_TRAP_FREEZE (1UL << 23)
#define MAX_RT_PRIO 100
/*
 * In a hard interrupt, an NMI or a soft one; not just with the soft ones disabled. The first two
 * are counted from bit 16, but on Linux 7.3 from bit 24.
 */
#define IN_INTERRUPT_MASK 0x1fff0100
#define TROUBLES_BYTES (128 << 10)

MAPPED_ARRAY(runs, struct cpu_runs);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, TROUBLES_BYTES);
} troubles SEC(".maps");

#ifdef __TARGET_ARCH_arm64

SHARED_INLINE uint32_t preempt_count(const struct task_struct *current)
{
	return current->thread_info.preempt_count;
}

#else

/* It lay in this struct from Linux 6.2 to 6.14. */
struct pcpu_hot___local {
	int preempt_count;
} RELOCATED;

extern const struct pcpu_hot___local pcpu_hot __ksym __weak;
extern const int __preempt_count __ksym __weak; /* NOLINT(bugprone-reserved-identifier) */

SHARED_INLINE uint32_t preempt_count(const struct task_struct *current)
{
	if (&__preempt_count)
		return *(int *)bpf_this_cpu_ptr(&__preempt_count);
	if (&pcpu_hot && bpf_core_field_exists(pcpu_hot.preempt_count))
		return ((struct pcpu_hot___local *)bpf_this_cpu_ptr(&pcpu_hot))->preempt_count;
	return 0;
}

#endif

SHARED_INLINE struct task_id identify(const struct task_struct *task)
{
	const uint64_t *name = (const uint64_t *)task->comm;

	return (struct task_id){ task->pid, task->tgid, { name[0], name[1] } };
}

/* NULL where a cgroup's CPU limit cannot hold the task. */
SHARED_INLINE const struct cfs_rq *limited_queue(const struct task_struct *task)
{
	if (!bpf_core_field_exists(((struct cfs_rq *)NULL)->throttle_count))
		return NULL;
	return task->prio >= MAX_RT_PRIO ? task->se.cfs_rq : NULL;
}

/* Before Linux 6.6 there is only the clock that slows with the CPU. */
SHARED_INLINE uint64_t throttled_time(const struct cfs_rq *queue)
{
	if (bpf_core_field_exists(queue->throttled_clock_self_time))
		return queue->throttled_clock_self_time;
	if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
		return queue->throttled_clock_pelt_time;
	return 0;
}

SHARED_INLINE uint64_t throttled_in_wait(const struct watch *watch, const struct task_struct *task)
{
	const struct cfs_rq *queue = limited_queue(task);
	uint64_t ns = queue && watch->throttle_mark_ns ?
			      less(throttled_time(queue) + 1, watch->throttle_mark_ns) :
			      0;

	return ns || !watch->clock.began_throttled ? ns : THROTTLE_UNSEEN - 1;
}

/* The daemon is woken only for a thread's end, or before the ring is full. */
SHARED_INLINE void notify(struct sched_control *shared, struct sched_notice *notice)
{
	bool urgent = notice->state == THREAD_GONE ||
		      bpf_ringbuf_query(&troubles, BPF_RB_AVAIL_DATA) > TROUBLES_BYTES / 2;

	if (bpf_ringbuf_output(&troubles, notice, sizeof(*notice),
			       urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&shared->lost_notices, 1);
}

struct step {
	struct task_id task;
	uint64_t now_ns;
	uint64_t throttled_ns;
	uint32_t state;
	uint32_t cpu;
};

SHARED_ONCE int take_step(struct watch *watch, const struct step *step)
{
	struct sched_control *shared = array_at(&watching, 0);
	struct sched_notice notice;

	if (!watch || !step || !shared)
		return 0;
	__builtin_memset(&notice, 0, sizeof(notice));
	thread_move(watch, step->now_ns, step->state, step->cpu,
		    watch->clock.state == THREAD_WAITING ? array_at(&runs, watch->clock.cpu) : NULL,
		    step->throttled_ns, &notice.ended);
	if (step->state != THREAD_GONE && !ended_is_trouble(&notice.ended, watch->least_ns))
		return 0;
	notice.task = step->task;
	notice.least_ns = watch->least_ns;
	notice.state = step->state;
	notify(shared, &notice);
	return 0;
}

SHARED_INLINE void move(struct watch *watch, const struct task_struct *task, uint64_t now_ns,
			enum thread_state state, uint32_t cpu)
{
	struct step step = { identify(task), now_ns, 0, state, cpu };

	if (watch->clock.state == THREAD_WAITING)
		step.throttled_ns = throttled_in_wait(watch, task);
	take_step(watch, &step);
}

SHARED_INLINE void begin_wait(struct watch *watch, const struct task_struct *task)
{
	const struct cfs_rq *queue = limited_queue(task);

	watch->clock.began_throttled = queue && queue->throttle_count;
	watch->throttle_mark_ns = queue ? throttled_time(queue) + 1 : 0;
}

SHARED_INLINE enum thread_state state_after(const struct task_struct *task, bool preempted,
					    uint32_t state)
{
	/* A signal can call a sleep off after the state for this event was read. */
	if (preempted || !state || !task->__state)
		return THREAD_WAITING;
	if (state & TASK_DEAD)
		return THREAD_GONE;
	if (state & (TASK_STOPPED_OR_TRACED | TASK_FROZEN) || task->jobctl & JOBCTL_TRAP_FREEZE)
		return THREAD_STOPPED;
	if (state & (TASK_UNINTERRUPTIBLE | TASK_RTLOCK_WAIT) && !(state & TASK_NOLOAD))
		return THREAD_BLOCKED;
	return THREAD_ASLEEP;
}

SHARED_INLINE void switch_out(struct sched_control *shared, struct watch *watch,
			      const struct task_struct *task, uint64_t now_ns,
			      enum thread_state state)
{
	uint32_t tid = task->pid;

	/* It was first watched while it ran, and a wake-up that it did not need came then. */
	if (watch->clock.state != THREAD_RUNNING)
		watch->clock.state = THREAD_UNKNOWN;
	move(watch, task, now_ns, state, bpf_get_smp_processor_id());
	if (state == THREAD_WAITING)
		begin_wait(watch, task);
	if (state == THREAD_GONE && !bpf_map_delete_elem(&watch_of_tid, &tid))
		__sync_fetch_and_add(&shared->filter[bounded(tid, WATCH_FILTER)], -1);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(task_switch, bool preempted, struct task_struct *previous, struct task_struct *next,
	     uint32_t state)
{
	struct sched_control *shared = array_at(&watching, 0);
	struct task_id task;
	struct cpu_runs *here;
	struct watch *watch;
	uint64_t now_ns;

	if (!shared || !shared->slots.used)
		return 0;
	here = array_at(&runs, bpf_get_smp_processor_id());
	if (!here)
		return 0;
	now_ns = bpf_ktime_get_boot_ns();
	task = identify(previous);
	cpu_runs_rename(here, &task);
	watch = find_watch(shared, previous->pid);
	if (watch)
		switch_out(shared, watch, previous, now_ns,
			   state_after(previous, preempted, state));
	watch = find_watch(shared, next->pid);
	if (watch)
		move(watch, next, now_ns, THREAD_RUNNING, bpf_get_smp_processor_id());
	task = identify(next);
	cpu_runs_add(here, now_ns, &task);
	return 0;
}

SHARED_INLINE int on_waking(const struct task_struct *task, bool sees_interrupts)
{
	struct sched_control *shared = array_at(&watching, 0);
	struct watch *watch = shared ? find_watch(shared, task->pid) : NULL;
	const struct task_struct *current;
	struct task_id waker;

	if (!watch)
		return 0;
	current = bpf_get_current_task_btf();
	waker = identify(current);
	thread_note_waker(&watch->clock, &waker,
			  sees_interrupts && preempt_count(current) & IN_INTERRUPT_MASK);
	return 0;
}

SEC("tp_btf/sched_waking")
int BPF_PROG(task_waking__1, struct task_struct *task)
{
	return on_waking(task, true);
}

/* On x86 the count is a variable, which only CONFIG_KALLSYMS_ALL lets us find. */
SEC("tp_btf/sched_waking")
int BPF_PROG(task_waking__2, struct task_struct *task)
{
	return on_waking(task, false);
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(task_wakeup, struct task_struct *task)
{
	struct sched_control *shared = array_at(&watching, 0);
	struct watch *watch = shared ? find_watch(shared, task->pid) : NULL;

	if (!watch || !thread_takes_wakeup(&watch->clock))
		return 0;
	move(watch, task, bpf_ktime_get_boot_ns(), THREAD_WAITING, task->thread_info.cpu);
	begin_wait(watch, task);
	return 0;
}

SEC("tp_btf/sched_migrate_task")
int BPF_PROG(task_migration, struct task_struct *task, int cpu)
{
	struct sched_control *shared = array_at(&watching, 0);
	struct watch *watch = shared ? find_watch(shared, task->pid) : NULL;

	if (!watch || watch->clock.state != THREAD_WAITING)
		return 0;
	move(watch, task, bpf_ktime_get_boot_ns(), THREAD_WAITING, cpu);
	/* It still points to the queue that it leaves. */
	watch->throttle_mark_ns = 0;
	watch->clock.began_throttled = false;
	return 0;
}
