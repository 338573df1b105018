#include "views/cpu_waits.h"

#include <string.h>

#include "common/clock.h"
#include "common/text.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/table.h"
#include "kernel/source.h"
#include "views/history.h"
#include "views/recorder.h"

#define DOMAIN "sched"
#define SPAN_CAPACITY 8192
#define REPLAY_THREADS 4096
/* Changing the kernel's list of threads takes a grace period, so it is done seldom. */
#define FOLLOW_PERIOD_NS (5 * NS_PER_S)
/* An idle machine must not wake us, so tracing ends this long after the last frame. */
#define LINGER_NS (5 * NS_PER_S)

enum { SWITCH, WAKEUP };
enum { OLD_COMM, OLD_PID, OLD_STATE, NEW_COMM, NEW_PID };

const struct event_shape cpu_wait_shapes[] = {
	{ "sched",
	  "sched_switch",
	  SWITCH,
	  "prev_comm=%s prev_pid=%d prev_prio=%* prev_state=%y ==> next_comm=%s next_pid=%d %*",
	  { { "prev_comm", OLD_COMM },
	    { "prev_pid", OLD_PID },
	    { "prev_state", OLD_STATE },
	    { "next_comm", NEW_COMM },
	    { "next_pid", NEW_PID } } },
	{ "sched",
	  "sched_wakeup",
	  WAKEUP,
	  "comm=%s pid=%d prio=%*",
	  { { "comm", NEW_COMM }, { "pid", NEW_PID } } },
	{ 0 },
};

static const struct span_kind kinds[] = {
	{ "cpu_wait",
	  "A thread was ready to run and had no CPU; label is who ran there last.",
	  ROLE_ACTIVITY,
	  { "Waiting for a CPU", "Thread", TRACK_PER_THREAD, "waiting for a CPU" } },
};

struct followed_thread {
	uint32_t tid;
	bool running;
	uint64_t ready_ns;
	/* Live: since when the kernel traces it; 0 if it does not yet. */
	uint64_t followed_ns;
};

struct cpu_waits {
	const struct environment *environment;
	struct trace_source *source;
	struct span_ring *spans;
	struct table *threads;
	uint64_t next_fence;
	uint64_t last_frame_ns;
	uint64_t next_follow_ns;
	bool threads_changed;
	bool tracing;
	bool failed;
	/* The last stretch of tracing, and the first and last loss. */
	struct interval traced;
	struct interval losses;
	/* Without wake-ups only the waits of preempted threads show. */
	bool saw_wakeup;
};

static bool is_wanted(void *self, const struct event_shape *shape)
{
	return ((const struct cpu_waits *)self)->tracing;
}

struct cpu_waits *cpu_waits_new(const struct environment *environment)
{
	struct cpu_waits *waits = memory_new(1, sizeof(*waits));
	const struct trace_source_config config = {
		.domain = DOMAIN,
		.shapes = cpu_wait_shapes,
		.ring_bytes = 128 << 10,
		.untapped = true,
		.owner = waits,
		.wanted = is_wanted,
		.feed = cpu_waits_feed,
		.gap = cpu_waits_gap,
	};

	waits->environment = environment;
	waits->spans = span_ring_new(SPAN_CAPACITY, kinds, ARRAY_SIZE(kinds));
	waits->threads = table_new(environment->live ? TRACE_FOLLOW_LIMIT : REPLAY_THREADS,
				   sizeof(uint32_t), sizeof(struct followed_thread));
	if (environment->live)
		waits->source = trace_source_new(environment, &config);
	return waits;
}

void cpu_waits_free(struct cpu_waits *waits)
{
	trace_source_free(waits->source);
	table_free(waits->threads);
	span_ring_free(waits->spans);
	free(waits);
}

void cpu_waits_restore(const struct environment *environment)
{
	trace_source_restore(environment, DOMAIN);
}

const struct span_ring *cpu_waits_spans(const struct cpu_waits *waits)
{
	return waits->spans;
}

/* Live, the kernel also tells of the threads that ours switch with, but only by halves. */
static struct followed_thread *thread_of(struct cpu_waits *waits, uint32_t tid)
{
	bool added;

	if (!tid)
		return NULL;
	return waits->source ? table_find(waits->threads, &tid) :
			       table_get(waits->threads, &tid, &added);
}

static void switch_in(struct cpu_waits *waits, struct followed_thread *thread,
		      const struct trace_event *event)
{
	if (thread->ready_ns && event->time_ns >= thread->ready_ns + CPU_WAIT_LEAST_NS)
		*span_ring_add(waits->spans) = (struct span){
			.start_ns = thread->ready_ns,
			.end_ns = event->time_ns,
			.pid = thread->tid,
			.process = span_ring_name(waits->spans, event_text(event, NEW_COMM)),
			.label = span_ring_name(waits->spans, event_text(event, OLD_COMM)),
			.cpu = event->cpu,
		};
	thread->ready_ns = 0;
	thread->running = true;
}

void cpu_waits_feed(void *self, const struct trace_event *event)
{
	struct cpu_waits *waits = self;
	struct followed_thread *thread = thread_of(waits, event_number(event, NEW_PID));

	if (!waits->source)
		waits->traced = (struct interval){ waits->traced.from_ns ?: event->time_ns, NEVER };
	if (event->shape->kind == WAKEUP) {
		waits->saw_wakeup = true;
		if (thread && !thread->running && !thread->ready_ns)
			thread->ready_ns = event->time_ns;
		return;
	}
	if (thread)
		switch_in(waits, thread, event);
	thread = thread_of(waits, event_number(event, OLD_PID));
	if (thread) {
		thread->running = false;
		thread->ready_ns = event_text(event, OLD_STATE)[0] == 'R' ? event->time_ns : 0;
	}
}

static void forget_states(struct cpu_waits *waits)
{
	struct followed_thread *thread;

	TABLE_FOR_EACH(waits->threads, thread) {
		thread->ready_ns = 0;
		thread->running = false;
	}
}

void cpu_waits_gap(void *self, unsigned int cpu, uint64_t count, uint64_t time_ns)
{
	struct cpu_waits *waits = self;

	waits->losses =
		(struct interval){ waits->losses.from_ns ?: time_ns - MIN(time_ns, NS_PER_S),
				   time_ns };
	forget_states(waits);
}

static bool saw(void *self, uint32_t tid, struct interval when)
{
	const struct cpu_waits *waits = self;
	const struct followed_thread *thread = table_find(waits->threads, &tid);

	if (!thread || history_whole_from_ns(waits->spans) > when.from_ns || !waits->saw_wakeup ||
	    intervals_touch(waits->losses, when))
		return false;
	if (waits->source && (!thread->followed_ns || thread->followed_ns > when.from_ns))
		return false;
	return waits->traced.from_ns <= when.from_ns && when.to_ns <= waits->traced.to_ns;
}

static void each(void *self, uint32_t tid, struct interval when, stretch_visit *visit, void *owner)
{
	const struct cpu_waits *waits = self;
	const struct span_ring *ring = waits->spans;

	for (uint64_t i = span_ring_first(ring); i < ring->written; i++) {
		const struct span *span = span_ring_get(ring, i);
		struct stretch stretch = { span_interval(span), ACTIVITY_WAITING, span->cpu };

		if (span->pid != tid || !intervals_touch(stretch.when, when))
			continue;
		threads_note(waits->environment->threads, tid, 0,
			     span_ring_text(ring, span->process) ?: "");
		TEXT_SET(stretch.other.name, span_ring_text(ring, span->label));
		visit(owner, &stretch);
	}
}

struct activity_source cpu_waits_activity(struct cpu_waits *waits)
{
	return (struct activity_source){ waits, .each = each, .knows_trouble = saw };
}

static void learn_threads(struct cpu_waits *waits, const struct span_ring *fences, uint64_t now_ns)
{
	for (uint64_t i = MAX(waits->next_fence, span_ring_first(fences)); i < fences->written;
	     i++) {
		const struct span *span = span_ring_get(fences, i);
		bool added = false;

		if (span_role(fences, span) == ROLE_FRAME)
			waits->last_frame_ns = now_ns;
		if (span->pid)
			table_get(waits->threads, &span->pid, &added);
		waits->threads_changed |= added;
	}
	waits->next_fence = fences->written;
}

static void follow_threads(struct cpu_waits *waits)
{
	uint32_t tids[TRACE_FOLLOW_LIMIT];
	struct followed_thread *thread;
	size_t count = 0;

	TABLE_FOR_EACH(waits->threads, thread)
		tids[count++] = thread->tid;
	trace_source_follow(waits->source, tids, count);
	TABLE_FOR_EACH(waits->threads, thread)
		thread->followed_ns = thread->followed_ns ?: clock_now_ns();
	waits->threads_changed = false;
}

static void set_tracing(struct cpu_waits *waits, bool tracing)
{
	waits->tracing = tracing;
	if (tracing && trace_source_start(waits->source) < 0) {
		log_warning("the waits of frames' threads for a CPU stay unknown: %s",
			    trace_source_reason(waits->source));
		waits->failed = true;
		waits->tracing = false;
		return;
	}
	trace_source_flush(waits->source);
	trace_source_refresh(waits->source);
	forget_states(waits);
	if (tracing)
		waits->traced = (struct interval){ clock_now_ns(), NEVER };
	else
		waits->traced.to_ns = clock_now_ns();
}

uint64_t cpu_waits_tick(struct cpu_waits *waits, const struct span_ring *fences, bool enabled,
			uint64_t now_ns)
{
	uint64_t due_ns;
	bool wanted;

	learn_threads(waits, fences, now_ns);
	wanted = enabled && !waits->failed && waits->last_frame_ns &&
		 now_ns < waits->last_frame_ns + LINGER_NS && table_count(waits->threads);
	if (wanted && (!waits->tracing || now_ns >= waits->next_follow_ns)) {
		/* The first frame does not show all who take part, so look again soon. */
		waits->next_follow_ns = now_ns + (waits->tracing ? FOLLOW_PERIOD_NS : NS_PER_S / 2);
		if (waits->threads_changed)
			follow_threads(waits);
		/* A view is not told of CPUs that come. */
		trace_source_refresh(waits->source);
	}
	if (wanted != waits->tracing)
		set_tracing(waits, wanted);
	if (!waits->tracing)
		return NEVER;
	due_ns = trace_source_drain(waits->source, now_ns).next_ns;
	return MIN(due_ns, waits->last_frame_ns + LINGER_NS);
}
