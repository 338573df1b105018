#include "sched/events.h"

#include <string.h>

#include "core/memory.h"
#include "core/table.h"

enum kind { SWITCH, WAKING, WAKEUP, MIGRATION };
enum slot { OLD_NAME, OLD_TID, OLD_STATE, NAME, TID, CPU, KEPT };

/* Before Linux 5.14 the text has a field `success`. */
/* clang-format off */
#define WAKE_FIELDS { { "comm", NAME }, { "pid", TID }, { "prio", KEPT }, { "target_cpu", CPU } }
#define WAKE_SHAPES(event, kind) \
	{ "sched", event, kind, "comm=%s pid=%u prio=%d target_cpu=%u", WAKE_FIELDS }, \
	{ "sched", event, kind, "comm=%s pid=%u prio=%d success=%* target_cpu=%u", WAKE_FIELDS }, \
	{ "sched", event, kind, "comm=%s pid=%u prio=%*", { { "comm", NAME }, { "pid", TID } } }
/* clang-format on */

/* Slots from KEPT up are not read here: they keep a recording whole for other tools. */
const struct event_shape sched_shapes[] = {
	{ "sched",
	  "sched_switch",
	  SWITCH,
	  "prev_comm=%s prev_pid=%u prev_prio=%d prev_state=%y ==> "
	  "next_comm=%s next_pid=%u next_prio=%d",
	  { { "prev_comm", OLD_NAME },
	    { "prev_pid", OLD_TID },
	    { "prev_prio", KEPT },
	    { "prev_state", OLD_STATE },
	    { "next_comm", NAME },
	    { "next_pid", TID },
	    { "next_prio", KEPT + 1 } } },
	WAKE_SHAPES("sched_waking", WAKING),
	WAKE_SHAPES("sched_wakeup", WAKEUP),
	{ "sched",
	  "sched_migrate_task",
	  MIGRATION,
	  "comm=%s pid=%u prio=%d orig_cpu=%u dest_cpu=%u",
	  { { "comm", NAME },
	    { "pid", TID },
	    { "prio", KEPT },
	    { "orig_cpu", KEPT + 1 },
	    { "dest_cpu", CPU } } },
	{ 0 },
};

struct sched_events {
	struct sched_model *model;
	struct table *watches;
	struct cpu_runs *runs;
	uint32_t cpu_count;
	uint64_t count;
	uint64_t first_ns;
	bool saw_wakeup;
};

static const struct cpu_runs *runs_of(const void *source, uint32_t cpu)
{
	return cpu < CPU_LIMIT ? &((const struct sched_events *)source)->runs[cpu] : NULL;
}

static void tell_end(void *owner, void *entry)
{
	const struct sched_listener *listener = &((struct sched_events *)owner)->model->listener;
	const struct watch *watch = entry;

	if (watch->vcpu)
		listener->ended(listener->owner, watch->task.tid);
}

struct sched_events *sched_events_new(struct sched_model *model)
{
	struct sched_events *events = memory_new(1, sizeof(*events));

	events->model = model;
	model->runs_of = runs_of;
	model->source = events;
	model->infers_throttling = true;
	return events;
}

/* Most captures have no scheduler events, and some are read under a limit on address space. */
static void reserve(struct sched_events *events)
{
	if (events->watches)
		return;
	events->watches = table_new(SCHED_CAPTURE_THREADS, sizeof(uint32_t), sizeof(struct watch));
	events->runs = memory_reserve(CPU_LIMIT * sizeof(*events->runs));
	table_on_evict(events->watches, tell_end, events);
}

void sched_events_free(struct sched_events *events)
{
	if (!events)
		return;
	table_free(events->watches);
	memory_release(events->runs, CPU_LIMIT * sizeof(*events->runs));
	free(events);
}

struct watch *sched_events_find(const struct sched_events *events, uint32_t tid)
{
	return events->watches ? table_find(events->watches, &tid) : NULL;
}

struct watch *sched_events_follow(struct sched_events *events, uint32_t tid)
{
	struct watch *watch;
	bool added;

	reserve(events);
	watch = table_get(events->watches, &tid, &added);
	if (added) {
		watch->began_ns = events->first_ns;
		watch->least_ns = SCHED_LEAST_NS;
	}
	return watch;
}

/* NULL for the idle task. Only the thread that fires an event has its process beside it. */
static struct watch *watch_of(struct sched_events *events, uint32_t tid, uint32_t pid,
			      const char *text)
{
	struct watch *watch = tid ? sched_events_follow(events, tid) : NULL;
	char name[sizeof(watch->task.name)] = "";

	if (!watch)
		return NULL;
	memcpy(name, text, strnlen(text, sizeof(name) - 1));
	if ((pid && pid != watch->task.pid) ||
	    (name[0] && memcmp(name, watch->task.name, sizeof(name)) != 0)) {
		threads_note(events->model->threads, tid, pid, name);
		watch->task.pid = threads_get(events->model->threads, tid)->pid;
		memcpy(watch->task.name, name[0] ? name : (char *)watch->task.name, sizeof(name));
	}
	return watch;
}

static void move(struct sched_events *events, struct watch *watch, uint64_t now_ns,
		 enum thread_state state, uint32_t cpu)
{
	struct thread_clock *clock = &watch->clock;
	struct ended ended = { 0 };
	uint64_t throttled_ns = THROTTLE_UNSEEN;

	/* It moved unseen, so that its first CPU went idle proves nothing. */
	if (state == THREAD_RUNNING && clock->cpu != cpu) {
		throttled_ns = 0;
		clock->cpu = clock->cpu < CPU_LIMIT ? clock->cpu : cpu;
	}
	thread_move(watch, now_ns, state, cpu, runs_of(events, clock->cpu), throttled_ns, &ended);
	if (ended_is_trouble(&ended, watch->least_ns))
		sched_model_add(events->model, &watch->task, &ended, watch->least_ns);
}

/*
 * A recording may have a vCPU's own events from a moment before the scheduler's. If its CPU turns
 * out to have another thread, it left after the last of them, and its next event tells for what.
 */
static void catch_up(struct sched_events *events, struct watch *watch, enum thread_state state)
{
	const struct thread_clock *clock = &watch->clock;
	const struct cpu_runs *runs;

	if (clock->state != THREAD_RUNNING || clock->since.ns >= events->first_ns)
		return;
	runs = runs_of(events, clock->cpu);
	if (runs && runs->written &&
	    runs->runs[(runs->written - 1) % CPU_RUNS].task.tid != watch->task.tid)
		move(events, watch, clock->since.ns, state, clock->cpu);
}

static enum thread_state state_of(const char *word)
{
	switch (word[0]) {
	case 'R':
		return THREAD_WAITING;
	case 'D':
		return strchr(word, 'N') ? THREAD_ASLEEP : THREAD_BLOCKED;
	case 'T':
	case 't':
		return THREAD_STOPPED;
	case 'X':
	case 'x':
	case 'Z':
		return THREAD_GONE;
	default:
		return THREAD_ASLEEP;
	}
}

static void switch_out(struct sched_events *events, struct watch *watch,
		       const struct trace_event *event)
{
	struct cpu_runs *runs = &events->runs[event->cpu];
	struct cpu_run *run = &runs->runs[(runs->written - 1) % CPU_RUNS];
	enum thread_state state = state_of(event_text(event, OLD_STATE) ?: "");

	if (run->task.tid == watch->task.tid)
		run->task = watch->task;
	else if (!runs->written)
		cpu_runs_add(runs, 0, &watch->task);
	if (watch->clock.state != THREAD_RUNNING)
		watch->clock.state = THREAD_UNKNOWN;
	move(events, watch, event->time_ns, state, event->cpu);
	if (state == THREAD_GONE) {
		tell_end(events, watch);
		table_remove(events->watches, watch);
	}
}

static void feed_switch(struct sched_events *events, const struct trace_event *event)
{
	uint32_t old_tid = event_number(event, OLD_TID);
	struct watch *watch = watch_of(events, old_tid, old_tid == event->pid ? event->tgid : 0,
				       event_text(event, OLD_NAME));

	events->model->sight |= SEES_SWITCHES;
	events->cpu_count = MAX(events->cpu_count, event->cpu + 1);
	if (watch) {
		cpu_runs_rename(&events->runs[event->cpu], &watch->task);
		switch_out(events, watch, event);
	}
	watch = watch_of(events, event_number(event, TID), 0, event_text(event, NAME));
	if (watch) {
		catch_up(events, watch,
			 events->model->sight & SEES_WAKEUPS ? THREAD_WAITING : THREAD_ASLEEP);
		move(events, watch, event->time_ns, THREAD_RUNNING, event->cpu);
	}
	cpu_runs_add(&events->runs[event->cpu], event->time_ns,
		     watch ? &watch->task : &(struct task_id){ 0 });
}

static void note_waker(struct sched_events *events, struct watch *watch,
		       const struct trace_event *event)
{
	const struct watch *waker =
		event->in_interrupt ? NULL :
				      watch_of(events, event->pid, event->tgid,
					       strcmp(event->comm, "<...>") ? event->comm : "");

	events->model->sight |= SEES_WAKERS;
	thread_note_waker(&watch->clock, waker ? &waker->task : &(struct task_id){ 0 }, !waker);
}

/* Where a capture has sched_waking alone, as Perfetto's have, that ends the sleep too. */
static void feed_wake(struct sched_events *events, struct watch *watch,
		      const struct trace_event *event)
{
	events->model->sight |= SEES_WAKEUPS;
	catch_up(events, watch, THREAD_ASLEEP);
	if (event->shape->kind == WAKING)
		note_waker(events, watch, event);
	else
		events->saw_wakeup = true;
	if ((event->shape->kind == WAKEUP || !events->saw_wakeup) &&
	    thread_takes_wakeup(&watch->clock))
		move(events, watch, event->time_ns, THREAD_WAITING, event_number(event, CPU));
}

void sched_events_feed(struct sched_events *events, const struct trace_event *event)
{
	struct watch *watch;

	reserve(events);
	events->first_ns = events->count++ ? events->first_ns : event->time_ns;
	if (event->shape->kind == SWITCH) {
		feed_switch(events, event);
		return;
	}
	watch = watch_of(events, event_number(event, TID), 0, event_text(event, NAME));
	if (watch && event->shape->kind != MIGRATION)
		feed_wake(events, watch, event);
	else if (watch && watch->clock.state == THREAD_WAITING)
		move(events, watch, event->time_ns, THREAD_WAITING, event_number(event, CPU));
}

/* A marker says when a loss ended, and not when it began. */
void sched_events_gap(struct sched_events *events, uint64_t time_ns)
{
	struct watch *watch;

	sched_model_lose(events->model, (struct interval){ less(time_ns, NS_PER_S), time_ns });
	if (!events->watches)
		return;
	TABLE_FOR_EACH(events->watches, watch) {
		watch->clock.state = THREAD_UNKNOWN;
		watch->clock.woken = false;
	}
	for (uint32_t cpu = 0; cpu < events->cpu_count; cpu++)
		events->runs[cpu].written = 0;
}

uint64_t sched_events_count(const struct sched_events *events)
{
	return events->count;
}
