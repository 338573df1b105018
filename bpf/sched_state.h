/*
 * sched_state.h: what one thread is doing, and because of whom. The BPF programs
 * and the replay of a capture run this same state machine. It keeps history where
 * it arises, so nobody pays for reading it until there is something to explain.
 */
#pragma once

#include "shared.h"

#define WATCH_STRETCHES 256
#define WATCH_CULPRITS 16
#define CPU_RUNS 256
/* How far back a wait is followed. The oldest runs may be overwritten meanwhile. */
#define BLAMED_RUNS (CPU_RUNS - 16)
/* A CPU that is idle for less while a thread waits for it may just be waking up. */
#define IDLE_WAKE_NS 2000000

/* The first seven are those of enum activity. */
enum thread_state {
	THREAD_UNKNOWN,
	THREAD_RUNNING,
	THREAD_WAITING,
	THREAD_THROTTLED,
	THREAD_BLOCKED,
	THREAD_STOPPED,
	THREAD_ASLEEP,
	THREAD_GONE,
};

enum stretch_flag {
	STRETCH_BY_INTERRUPT = 1 << 0,
	STRETCH_INFERRED = 1 << 1,
};

/* A tid of 0 is the idle task, or nobody. */
struct task_id {
	uint32_t tid;
	uint32_t pid;
	uint64_t name[2];
};

/* Who had a CPU, from when on. */
struct cpu_runs {
	uint64_t written;
	struct cpu_run {
		uint64_t from_ns;
		struct task_id task;
	} runs[CPU_RUNS];
};

struct past_stretch {
	uint64_t from_ns;
	uint64_t to_ns;
	struct task_id other;
	uint16_t cpu;
	uint8_t state;
	uint8_t flags;
};

/* A time, and how long the thread had been off the CPU by then. */
struct moment {
	uint64_t ns;
	uint64_t waited_ns;
	uint64_t slept_ns;
	/* Parts of slept_ns. */
	uint64_t blocked_ns;
	uint64_t stopped_ns;
};

/* A reader takes @ns by setting it to 0, which frees the row. */
struct culprit {
	uint64_t ns;
	struct task_id task;
};

/* The rows after those of processes. */
enum { CULPRIT_OTHERS = WATCH_CULPRITS, CULPRIT_IDLE, CULPRIT_LIMIT, CULPRIT_ROWS };

struct thread_clock {
	/* Odd while the scheduler's hook writes. */
	uint32_t sequence;
	uint32_t state;
	/* Where it runs, or is queued. */
	uint32_t cpu;
	uint8_t waker_flags;
	bool woken;
	bool began_throttled;
	bool was_preempted;
	/* @since.ns is when it came to this state. */
	struct moment since;
	/* A wait goes on across a migration, where its stretch ends. */
	uint64_t wait_began_ns;
	struct task_id waker;
	/* A reader that sums the culprits sets this: earlier waiting is not put down to them. */
	uint64_t blamed_from_ns;
	struct culprit culprits[CULPRIT_ROWS];
};

struct watch {
	struct task_id task;
	uint64_t began_ns;
	/* Trouble that lasts this long is told to the daemon. */
	uint64_t least_ns;
	/* Its cgroup's throttled time when its wait began, plus 1; 0 if that is not known. */
	uint64_t throttle_mark_ns;
	/* A reader may set it back to 0. */
	uint64_t recent_max_wait_ns;
	/* Not 0 while KVM follows it; live, its slot plus 1. */
	uint64_t vcpu;
	struct thread_clock clock;
	uint64_t written;
	struct past_stretch history[WATCH_STRETCHES];
};

/* What a change of state has ended: a wait is a throttled stretch and a waiting one. */
struct ended {
	struct past_stretch throttled;
	struct past_stretch rest;
	/* The whole wait, if this is its end. */
	uint64_t wait_ns;
};

/* For thread_end_stretch(): the source cannot tell, so an idle CPU is the evidence. */
#define THROTTLE_UNSEEN UINT64_MAX

/* The history is left as it is: it is long, and @written says that it is empty. */
SHARED_INLINE void watch_begin(struct watch *watch, uint32_t tid, uint64_t now_ns,
			       uint64_t least_ns)
{
	__builtin_memset(watch, 0, __builtin_offsetof(struct watch, history));
	watch->task.tid = tid;
	watch->began_ns = watch->clock.since.ns = now_ns;
	watch->least_ns = least_ns;
}

SHARED_INLINE void cpu_runs_add(struct cpu_runs *runs, uint64_t now_ns, const struct task_id *task)
{
	struct cpu_run *run = &runs->runs[bounded(runs->written, CPU_RUNS)];

	run->from_ns = now_ns;
	run->task = *task;
	runs->written++;
}

/* The newest run is ending. Its thread may have called exec in it, and goes by its last name. */
SHARED_INLINE void cpu_runs_rename(struct cpu_runs *runs, const struct task_id *task)
{
	struct cpu_run *run = &runs->runs[bounded(runs->written - 1, CPU_RUNS)];

	if (run->task.tid == task->tid)
		run->task = *task;
}

SHARED_INLINE uint32_t task_process(const struct task_id *task)
{
	return task->pid ? task->pid : task->tid;
}

/* A process has two rows to choose from, and takes the lighter if it brings more @ns. */
SHARED_INLINE struct culprit *find_culprit(struct thread_clock *clock, const struct task_id *task,
					   uint64_t ns)
{
	uint32_t process = task_process(task);
	struct culprit *first = &clock->culprits[bounded(process, WATCH_CULPRITS)];
	struct culprit *second =
		&clock->culprits[bounded(process + 1 + (process >> 4) % 15, WATCH_CULPRITS)];
	struct culprit *others = &clock->culprits[CULPRIT_OTHERS];

	if (!task->tid)
		return &clock->culprits[CULPRIT_IDLE];
	if (task_process(&first->task) == process)
		return first;
	if (task_process(&second->task) == process)
		return second;
	if (second->ns < first->ns)
		first = second;
	if (first->ns >= ns)
		return others;
	__sync_fetch_and_add(&others->ns, __sync_lock_test_and_set(&first->ns, 0));
	first->task = *task;
	return first;
}

SHARED_INLINE uint64_t unblamed_ns(const struct thread_clock *clock, uint64_t from_ns,
				   uint64_t to_ns)
{
	return less(to_ns, from_ns > clock->blamed_from_ns ? from_ns : clock->blamed_from_ns);
}

SHARED_INLINE void blame(const struct thread_clock *clock, struct culprit *culprit,
			 uint64_t from_ns, uint64_t to_ns)
{
	uint64_t ns = unblamed_ns(clock, from_ns, to_ns);

	if (ns)
		__sync_fetch_and_add(&culprit->ns, ns);
}

/* Who ran most, by a weighted vote, which needs no table. */
struct majority {
	struct task_id leader;
	uint64_t lead_ns;
};

struct blaming {
	struct thread_clock *clock;
	const struct cpu_runs *runs;
	uint64_t written;
	/* What is still to be blamed on someone. */
	uint64_t from_ns;
	uint64_t to_ns;
	/* An idle run this long shows that the thread was throttled up to its end. */
	uint64_t telling_idle_ns;
	struct majority majority;
};

/* Gives the last @ns before @to_ns to @task. */
SHARED_ONCE int blame_task(struct thread_clock *clock, const struct task_id *task, uint64_t ns,
			   uint64_t to_ns)
{
	if (!clock || !task)
		return 0;
	ns = unblamed_ns(clock, to_ns - ns, to_ns);
	if (ns)
		__sync_fetch_and_add(&find_culprit(clock, task, ns)->ns, ns);
	return 0;
}

SHARED_ONCE int vote(struct majority *majority, const struct task_id *task, uint64_t ns)
{
	if (!majority || !task)
		return 0;
	if (task_process(task) == task_process(&majority->leader)) {
		majority->lead_ns += ns;
	} else if (ns > majority->lead_ns) {
		majority->leader = *task;
		majority->lead_ns = ns - majority->lead_ns;
	} else {
		majority->lead_ns -= ns;
	}
	return 0;
}

/* Takes the run @age runs before the newest. Not 0 ends the loop. */
static inline long blame_run(uint32_t age, struct blaming *blaming)
{
	const struct cpu_run *run =
		&blaming->runs->runs[bounded(blaming->written - 1 - age, CPU_RUNS)];
	uint64_t from_ns = run->from_ns > blaming->from_ns ? run->from_ns : blaming->from_ns;
	uint64_t ns = less(blaming->to_ns, from_ns);

	if (age >= blaming->written)
		return 1;
	if (!run->task.tid && ns >= blaming->telling_idle_ns) {
		blaming->from_ns = blaming->to_ns;
		return 1;
	}
	blame_task(blaming->clock, &run->task, ns, blaming->to_ns);
	vote(&blaming->majority, &run->task, ns);
	blaming->to_ns -= ns;
	return blaming->to_ns <= blaming->from_ns;
}

SHARED_INLINE void end_wait(struct thread_clock *clock, const struct cpu_runs *runs,
			    uint64_t throttled_ns, struct ended *ended)
{
	struct past_stretch *rest = &ended->rest;
	struct blaming blaming = { clock,	  runs,	       runs->written,
				   rest->from_ns, rest->to_ns, UINT64_MAX };

	if (throttled_ns == THROTTLE_UNSEEN)
		blaming.telling_idle_ns = clock->was_preempted ? IDLE_WAKE_NS / 10 : IDLE_WAKE_NS;
	else if (throttled_ns < rest->to_ns - rest->from_ns)
		blaming.from_ns += throttled_ns;
	else
		blaming.from_ns = rest->to_ns;
	if (blaming.from_ns < blaming.to_ns)
		SHARED_LOOP(BLAMED_RUNS, blame_run, &blaming);
	blame(clock, &clock->culprits[CULPRIT_OTHERS], blaming.from_ns, blaming.to_ns);
	blame(clock, &clock->culprits[CULPRIT_LIMIT], rest->from_ns, blaming.from_ns);

	ended->throttled = *rest;
	ended->throttled.state = THREAD_THROTTLED;
	ended->throttled.flags = throttled_ns == THROTTLE_UNSEEN ? STRETCH_INFERRED : 0;
	ended->throttled.to_ns = rest->from_ns = blaming.from_ns;
	rest->other = blaming.majority.leader;
}

/* How long the thread has been off the CPU by @now_ns. */
SHARED_INLINE struct moment thread_moment(const struct thread_clock *clock, uint64_t now_ns)
{
	struct moment now = clock->since;
	uint64_t ns = less(now_ns, now.ns);

	now.ns = now_ns;
	if (clock->state == THREAD_WAITING)
		now.waited_ns += ns;
	if (clock->state >= THREAD_BLOCKED && clock->state <= THREAD_ASLEEP)
		now.slept_ns += ns;
	if (clock->state == THREAD_BLOCKED)
		now.blocked_ns += ns;
	if (clock->state == THREAD_STOPPED)
		now.stopped_ns += ns;
	return now;
}

/* Fills @ended, which is zeroed. A wait needs the @runs of the CPU that it was for. */
SHARED_INLINE void thread_end_stretch(struct thread_clock *clock, uint64_t now_ns,
				      const struct cpu_runs *runs, uint64_t throttled_ns,
				      struct ended *ended)
{
	ended->rest.from_ns = clock->since.ns;
	ended->rest.to_ns = now_ns > clock->since.ns ? now_ns : clock->since.ns;
	ended->rest.cpu = clock->cpu;
	ended->rest.state = clock->state;
	if (clock->state == THREAD_WAITING && runs) {
		end_wait(clock, runs, throttled_ns, ended);
	} else if (clock->state >= THREAD_BLOCKED && clock->woken) {
		ended->rest.other = clock->waker;
		ended->rest.flags = clock->waker_flags;
	}
	clock->since = thread_moment(clock, ended->rest.to_ns);
}

SHARED_INLINE void remember(struct watch *watch, const struct past_stretch *stretch)
{
	if (stretch->state == THREAD_UNKNOWN || stretch->to_ns == stretch->from_ns)
		return;
	watch->history[bounded(watch->written, WATCH_STRETCHES)] = *stretch;
	watch->written++;
}

/* The scheduler moves the thread to @state on @cpu; waiting to waiting is a migration. */
SHARED_INLINE void thread_move(struct watch *watch, uint64_t now_ns, enum thread_state state,
			       uint32_t cpu, const struct cpu_runs *runs, uint64_t throttled_ns,
			       struct ended *ended)
{
	struct thread_clock *clock = &watch->clock;
	bool waited = clock->state == THREAD_WAITING;

	sequence_step(&clock->sequence);
	thread_end_stretch(clock, now_ns, runs, throttled_ns, ended);
	remember(watch, &ended->throttled);
	remember(watch, &ended->rest);
	if (!waited)
		clock->wait_began_ns = now_ns;
	else if (state == THREAD_RUNNING)
		ended->wait_ns = less(now_ns, clock->wait_began_ns);
	if (ended->wait_ns > watch->recent_max_wait_ns)
		watch->recent_max_wait_ns = ended->wait_ns;
	/* A waker may come before the thread has left its CPU. */
	clock->woken &= state >= THREAD_BLOCKED;
	clock->was_preempted = clock->state == THREAD_RUNNING;
	clock->state = state;
	clock->cpu = cpu;
	sequence_step(&clock->sequence);
}

/* sched_waking: it fires in the waker, while sched_wakeup may fire on the target's CPU. */
SHARED_INLINE void thread_note_waker(struct thread_clock *clock, const struct task_id *waker,
				     bool in_interrupt)
{
	const struct task_id nobody = { 0 };

	in_interrupt |= !waker->tid;
	clock->waker = in_interrupt ? nobody : *waker;
	clock->waker_flags = in_interrupt ? STRETCH_BY_INTERRUPT : 0;
	clock->woken = true;
}

/* sched_wakeup also fires for a thread that never left its CPU or its queue. */
SHARED_INLINE bool thread_takes_wakeup(struct thread_clock *clock)
{
	bool runnable = clock->state == THREAD_RUNNING || clock->state == THREAD_WAITING;

	clock->woken &= !runnable;
	return !runnable;
}

SHARED_INLINE bool stretch_is_trouble(const struct past_stretch *stretch, uint64_t least_ns)
{
	return stretch->state >= THREAD_WAITING && stretch->state <= THREAD_STOPPED &&
	       stretch->to_ns - stretch->from_ns >= least_ns;
}

SHARED_INLINE bool ended_is_trouble(const struct ended *ended, uint64_t least_ns)
{
	return ended->wait_ns >= least_ns || stretch_is_trouble(&ended->rest, least_ns) ||
	       stretch_is_trouble(&ended->throttled, least_ns);
}
