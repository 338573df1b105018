#include "sched/model.h"

#include <string.h>

#include "common/text.h"
#include "sched/span_kinds.h"

#define VCPU_PUT_NS (50 * NS_PER_US)

_Static_assert((int)THREAD_ASLEEP == (int)ACTIVITY_ASLEEP, "a state is its activity");

struct visiting {
	struct interval when;
	stretch_visit *visit;
	void *owner;
};

static struct other_thread other_of(const struct task_id *task)
{
	struct other_thread other = { task->tid, task->pid };
	const char *name = (const char *)task->name;

	if (task->tid)
		text_copy(other.name, sizeof(other.name), name, strnlen(name, sizeof(task->name)));
	return other;
}

/* The table keeps the name of a thread that is gone by the time that someone asks. */
static uint32_t span_name_of(struct sched_model *model, const struct task_id *task)
{
	struct other_thread other = other_of(task);

	if (other.tid)
		threads_note(model->threads, other.tid, other.pid, other.name);
	return span_ring_name(model->spans, other.name);
}

static void add_span(struct sched_model *model, const struct task_id *task,
		     const struct past_stretch *stretch)
{
	*span_ring_add(model->spans) = (struct span){
		.start_ns = stretch->from_ns,
		.end_ns = stretch->to_ns,
		.values = { stretch->other.tid ?: UNKNOWN, stretch->other.pid ?: UNKNOWN },
		.pid = task->tid,
		.process = span_name_of(model, task),
		.label = span_name_of(model, &stretch->other),
		.cpu = stretch->cpu,
		.kind = SCHED_SPAN_CPU_WAIT + stretch->state - THREAD_WAITING,
		.flags = stretch->flags & STRETCH_INFERRED ? SPAN_INFERRED : 0,
	};
}

void sched_model_add(struct sched_model *model, const struct task_id *task,
		     const struct ended *ended, uint64_t least_ns)
{
	const struct past_stretch *rest = &ended->rest;

	if (stretch_is_trouble(&ended->throttled, least_ns))
		add_span(model, task, &ended->throttled);
	if (stretch_is_trouble(rest, least_ns))
		add_span(model, task, rest);
	if (ended->wait_ns >= least_ns && model->listener.waited)
		model->listener.waited(
			model->listener.owner, task->tid,
			(struct interval){ rest->to_ns - ended->wait_ns, rest->to_ns }, rest->cpu);
}

void sched_model_lose(struct sched_model *model, struct interval when)
{
	model->losses =
		(struct interval){ model->gaps ? model->losses.from_ns : when.from_ns, when.to_ns };
	model->gaps++;
}

bool sched_model_read(const struct sched_model *model, const struct watch *watch, uint64_t now_ns,
		      struct thread_clock *clock, struct ended *open)
{
	uint64_t throttled_ns;

	if (!sequence_copy(clock, &watch->clock, sizeof(*clock), &watch->clock.sequence))
		return false;
	if (clock->state == THREAD_GONE)
		return true;
	throttled_ns = model->infers_throttling ? THROTTLE_UNSEEN :
		       clock->began_throttled	? now_ns :
						  0;
	thread_end_stretch(clock, now_ns, model->runs_of(model->source, clock->cpu), throttled_ns,
			   open);
	return true;
}

static bool overlaps(struct interval one, struct interval other)
{
	return one.from_ns < one.to_ns && one.from_ns < other.to_ns && other.from_ns < one.to_ns;
}

static void visit_past(const struct visiting *visiting, const struct past_stretch *past, bool open)
{
	const struct interval when = { past->from_ns, past->to_ns };

	if (past->state == THREAD_UNKNOWN || past->state >= THREAD_GONE ||
	    !overlaps(when, visiting->when))
		return;
	visiting->visit(visiting->owner,
			&(struct stretch){ when, past->state, past->cpu, other_of(&past->other),
					   past->flags & STRETCH_BY_INTERRUPT,
					   past->flags & STRETCH_INFERRED, open });
}

/* Spans are added as they end, give or take the time between two CPUs. */
static uint64_t first_span_after(const struct span_ring *ring, uint64_t time_ns)
{
	uint64_t number = ring->written;

	while (number > span_ring_first(ring) &&
	       span_ring_get(ring, number - 1)->end_ns + NS_PER_S > time_ns)
		number--;
	return number;
}

static void visit_spans(const struct sched_model *model, uint32_t tid, uint64_t before_ns,
			const struct visiting *visiting)
{
	const struct span_ring *ring = model->spans;

	for (uint64_t i = first_span_after(ring, visiting->when.from_ns); i < ring->written; i++) {
		const struct span *span = span_ring_get(ring, i);
		struct stretch stretch = { { span->start_ns, span->end_ns } };

		if (span->pid != tid || span->end_ns > before_ns ||
		    !overlaps(stretch.when, visiting->when))
			continue;
		stretch.activity = ACTIVITY_WAITING + span->kind - SCHED_SPAN_CPU_WAIT;
		stretch.cpu = span->cpu;
		stretch.inferred = span->flags & SPAN_INFERRED;
		stretch.other.tid = span->values[0] == UNKNOWN ? 0 : span->values[0];
		stretch.other.pid = span->values[1] == UNKNOWN ? 0 : span->values[1];
		TEXT_SET(stretch.other.name, span_ring_text(ring, span->label));
		visiting->visit(visiting->owner, &stretch);
	}
}

/* A thread's history at one instant, while the kernel goes on writing it. */
struct recollection {
	size_t count;
	struct past_stretch stretches[WATCH_STRETCHES];
	struct ended open;
};

static void recollect(const struct sched_model *model, const struct watch *watch, uint64_t from_ns,
		      uint64_t now_ns, struct recollection *out)
{
	struct thread_clock clock;
	uint64_t end, start, overwritten;

	sched_model_read(model, watch, now_ns, &clock, &out->open);
	end = __atomic_load_n(&watch->written, __ATOMIC_ACQUIRE);
	for (start = end; start && end - start < WATCH_STRETCHES; start--) {
		struct past_stretch *copy = &out->stretches[WATCH_STRETCHES - 1 - (end - start)];

		*copy = watch->history[(start - 1) % WATCH_STRETCHES];
		if (copy->to_ns < from_ns)
			break;
	}
	/* A wait that is being written takes two places. */
	overwritten = less(__atomic_load_n(&watch->written, __ATOMIC_ACQUIRE) + 2, WATCH_STRETCHES);
	out->count = less(end, MAX(start, overwritten));
}

void sched_model_each(const struct sched_model *model, uint32_t tid, const struct watch *watch,
		      struct interval when, uint64_t now_ns, stretch_visit *visit, void *owner)
{
	const struct visiting visiting = { when, visit, owner };
	struct recollection recent;
	const struct past_stretch *first;
	uint64_t reached_ns = 0, known_ns = NEVER;

	recent.count = 0;
	recent.open = (struct ended){ 0 };
	if (watch)
		recollect(model, watch, when.from_ns, now_ns, &recent);
	first = recent.stretches + WATCH_STRETCHES - recent.count;
	if (recent.count)
		known_ns = first->from_ns;
	if (when.from_ns < known_ns)
		visit_spans(model, tid, known_ns, &visiting);
	for (size_t i = 0; i < recent.count; i++) {
		visit_past(&visiting, &first[i], false);
		reached_ns = first[i].to_ns;
	}
	/* It may have ended between the two readings. */
	if (MIN(recent.open.throttled.from_ns ?: NEVER, recent.open.rest.from_ns) >= reached_ns) {
		visit_past(&visiting, &recent.open.throttled, true);
		visit_past(&visiting, &recent.open.rest, true);
	}
}

bool sched_model_knows_trouble(const struct sched_model *model, const struct watch *watch,
			       struct interval when)
{
	const struct span_ring *ring = model->spans;
	uint64_t first = span_ring_first(ring);

	if (!watch || watch->began_ns > when.from_ns || !(model->sight & SEES_WAKEUPS))
		return false;
	if (model->gaps && model->losses.from_ns <= when.to_ns &&
	    when.from_ns <= model->losses.to_ns)
		return false;
	return !first || span_ring_get(ring, first)->end_ns <= when.from_ns ||
	       watch->written < WATCH_STRETCHES ||
	       watch->history[(watch->written + 2) % WATCH_STRETCHES].from_ns <= when.from_ns;
}

/* KVM puts a vCPU away just after sched_switch has named the next thread, and makes hypercalls. */
static bool may_be_putting_vcpu(const struct sched_model *model, const struct cpu_runs *runs,
				uint64_t number, uint64_t time_ns)
{
	uint32_t previous = number ? runs->runs[(number - 1) % CPU_RUNS].task.tid : 0;

	return previous && time_ns - runs->runs[number % CPU_RUNS].from_ns < VCPU_PUT_NS &&
	       threads_peek(model->threads, previous)->vm[0];
}

bool sched_model_on_cpu(const struct sched_model *model, uint32_t cpu, struct interval seen,
			struct other_thread *thread)
{
	const struct cpu_runs *runs = model->runs_of(model->source, cpu);
	uint64_t number = runs ? __atomic_load_n(&runs->written, __ATOMIC_ACQUIRE) : 0;

	while (number--) {
		const struct cpu_run run = runs->runs[number % CPU_RUNS];

		if (__atomic_load_n(&runs->written, __ATOMIC_ACQUIRE) - number >= CPU_RUNS - 1)
			break;
		if (run.from_ns > seen.to_ns)
			continue;
		*thread = other_of(&run.task);
		return run.from_ns >= seen.from_ns &&
		       !may_be_putting_vcpu(model, runs, number, seen.to_ns) &&
		       !(model->gaps && model->losses.from_ns <= seen.to_ns &&
			 run.from_ns < model->losses.to_ns);
	}
	return false;
}
