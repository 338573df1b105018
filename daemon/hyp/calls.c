#include "hyp/calls.h"

#include <string.h>

#include "common/text.h"
#include "core/memory.h"
#include "core/rolling.h"
#include "core/rolling_histogram.h"
#include "hyp/reason.h"

/* For each CPU: the calls that wait for the hypervisor's ring to be read. */
#define PENDING_LIMIT 16384
/* Calls overlap only when one is interrupted, so a stay's own is among the first few. */
#define JOIN_REACH 8

struct caller {
	uint32_t pid;
	char process[VM_NAME_BYTES];
	char function[HVC_FUNCTION_BYTES];
	uint32_t function_handle;
	struct hypercall_sums sums;
	struct histogram lengths;
};

struct tally {
	struct rolling sums;
	struct hypercall_sums rows[ROLLING_ROWS];
	size_t caller_count;
	struct caller callers[HYPERCALL_CALLER_LIMIT];
	struct caller others;
	struct hypercall_caller_report reports[HYPERCALL_CALLER_LIMIT + 1];
	struct rolling_histogram lengths;
};

struct pending {
	uint64_t first;
	uint64_t end;
	struct joined_call calls[PENDING_LIMIT];
};

struct hypercalls {
	const struct hypercall_names *names;
	struct span_ring *spans;
	struct threads *threads;
	void (*refill)(void *owner);
	void *owner;
	/* Each takes its memory when it first occurs. */
	struct tally *tallies[HYPERCALL_NUMBER_LIMIT];
	struct pending *pending[CPU_LIMIT];
	struct histogram scratch[WINDOW_COUNT];
	struct hypercall_report reports[HYPERCALL_NUMBER_LIMIT];
};

struct hypercalls *hypercalls_new(const struct hypercall_names *names, struct span_ring *spans,
				  struct threads *threads)
{
	struct hypercalls *calls = memory_reserve(sizeof(*calls));

	calls->names = names;
	calls->spans = spans;
	calls->threads = threads;
	return calls;
}

void hypercalls_free(struct hypercalls *calls)
{
	if (!calls)
		return;
	for (size_t i = 0; i < HYPERCALL_NUMBER_LIMIT; i++)
		memory_release(calls->tallies[i], sizeof(struct tally));
	for (size_t i = 0; i < CPU_LIMIT; i++)
		memory_release(calls->pending[i], sizeof(struct pending));
	memory_release(calls, sizeof(*calls));
}

void hypercalls_on_empty(struct hypercalls *calls, void (*refill)(void *owner), void *owner)
{
	calls->refill = refill;
	calls->owner = owner;
}

static struct tally *tally_of(struct hypercalls *calls, uint32_t number)
{
	struct tally *tally = calls->tallies[number];

	if (!tally) {
		tally = calls->tallies[number] = memory_reserve(sizeof(*tally));
		rolling_init(&tally->sums, tally->rows, sizeof(tally->rows[0]), 1);
		TEXT_SET(tally->others.process, HYP_REASON_OVERFLOW);
	}
	return tally;
}

static struct caller *free_row(struct tally *tally)
{
	struct caller *least = tally->callers;

	if (tally->caller_count < HYPERCALL_CALLER_LIMIT)
		return &tally->callers[tally->caller_count++];
	for (size_t i = 1; i < HYPERCALL_CALLER_LIMIT; i++)
		if (tally->callers[i].sums.call_ns < least->sums.call_ns)
			least = &tally->callers[i];
	rolling_merge_row(&tally->sums, &tally->others.sums, &least->sums);
	histogram_merge(&tally->others.lengths, &least->lengths);
	memset(least, 0, sizeof(*least));
	return least;
}

static struct caller *caller_of(struct tally *tally, const struct hypercall *call)
{
	struct caller *caller;

	for (caller = tally->callers; caller < tally->callers + tally->caller_count; caller++)
		if (caller->pid == call->pid &&
		    !strncmp(caller->function, call->function, sizeof(caller->function) - 1))
			return caller;
	caller = free_row(tally);
	caller->pid = call->pid;
	TEXT_SET(caller->function, call->function);
	return caller;
}

static void count_call(struct hypercall_sums *sums, uint64_t call_ns)
{
	sums->calls++;
	sums->call_ns += call_ns;
	sums->max_call_ns = MAX(sums->max_call_ns, call_ns);
}

static void await_stay(struct hypercalls *calls, const struct hypercall *call,
		       const struct caller *caller)
{
	struct pending **slot = &calls->pending[call->cpu];
	struct pending *pending = *slot = *slot ?: memory_reserve(sizeof(*pending));

	pending->first += pending->end - pending->first == PENDING_LIMIT;
	pending->calls[pending->end++ % PENDING_LIMIT] = (struct joined_call){
		.start_ns = call->time.from_ns,
		.call_ns = MIN(call->time.to_ns - call->time.from_ns, UINT32_MAX),
		.tid = call->tid,
		.pid = call->pid,
		.function = caller->function_handle,
		.process = span_ring_name(calls->spans, call->process),
		.number = call->number,
	};
}

void hypercalls_add(struct hypercalls *calls, const struct hypercall *call)
{
	struct tally *tally = tally_of(calls, call->number);
	struct caller *caller = caller_of(tally, call);
	uint64_t call_ns = call->time.to_ns - call->time.from_ns;

	TEXT_SET(caller->process, call->process);
	caller->function_handle = span_ring_name(calls->spans, caller->function);
	count_call(&caller->sums, call_ns);
	histogram_add(&caller->lengths, call_ns);
	count_call(rolling_at(&tally->sums, call->time.to_ns), call_ns);
	rolling_histogram_add(&tally->lengths, call->time.to_ns, call_ns);
	await_stay(calls, call, caller);
}

static bool is_over(const struct joined_call *call, uint64_t time_ns)
{
	return call->joined || call->start_ns + call->call_ns < time_ns;
}

/* False if no call is left that was under way at @time_ns, or began later. */
static bool skip_to(struct pending *pending, uint64_t time_ns)
{
	while (pending && pending->first < pending->end &&
	       is_over(&pending->calls[pending->first % PENDING_LIMIT], time_ns))
		pending->first++;
	return pending && pending->first < pending->end;
}

/* The innermost call that holds @time_ns, or begins within the step that was cut from it. */
static struct joined_call *find_call(struct pending *pending, uint64_t time_ns, uint32_t step_ns)
{
	struct joined_call *found = NULL;

	for (uint64_t i = pending->first; i < MIN(pending->end, pending->first + JOIN_REACH); i++) {
		struct joined_call *call = &pending->calls[i % PENDING_LIMIT];

		if (is_over(call, time_ns) || call->start_ns >= time_ns + step_ns)
			continue;
		if (!found || call->start_ns + call->call_ns < found->start_ns + found->call_ns)
			found = call;
	}
	return found;
}

static void count_stay(struct hypercall_sums *sums, struct interval stay)
{
	sums->stays++;
	sums->hyp_ns += stay.to_ns - stay.from_ns;
}

static struct caller *row_of(struct tally *tally, const struct joined_call *call)
{
	for (size_t i = 0; i < tally->caller_count; i++)
		if (tally->callers[i].pid == call->pid &&
		    tally->callers[i].function_handle == call->function)
			return &tally->callers[i];
	return &tally->others;
}

/* The two clocks differ a little, so only the stay's middle need lie between the probes. */
const struct joined_call *hypercalls_join(struct hypercalls *calls, uint32_t cpu,
					  struct interval stay, uint32_t resolution_ns)
{
	uint64_t middle_ns = interval_middle(stay);
	struct joined_call *call;
	struct tally *tally;

	if (!skip_to(calls->pending[cpu], middle_ns) && calls->refill)
		calls->refill(calls->owner);
	if (!skip_to(calls->pending[cpu], middle_ns))
		return NULL;
	call = find_call(calls->pending[cpu], middle_ns, resolution_ns);
	if (!call)
		return NULL;
	call->joined = true;
	tally = calls->tallies[call->number];
	count_stay(rolling_at(&tally->sums, call->start_ns + call->call_ns), stay);
	count_stay(&row_of(tally, call)->sums, stay);
	return call;
}

static struct hypercall_figures figures_of(struct hypercall_sums sums,
					   const struct histogram *lengths)
{
	if (sums.calls && !sums.stays)
		sums.hyp_ns = UNKNOWN;
	return (struct hypercall_figures){ sums, histogram_quantiles(lengths, 1) };
}

/* A process is known as a VM only once it has run a vCPU, which may be after its last call. */
static void report_caller(const struct hypercalls *calls, const struct caller *caller,
			  struct hypercall_caller_report *out)
{
	const struct thread *thread =
		calls->threads && caller->pid ? threads_peek(calls->threads, caller->pid) : NULL;

	TEXT_SET(out->process, thread && thread->vm[0] ? thread->vm : caller->process);
	out->pid = caller->function[0] ? caller->pid : UNKNOWN;
	out->function = caller->function;
	out->total = figures_of(caller->sums, &caller->lengths);
}

static int by_caller_time(const void *left, const void *right)
{
	const struct hypercall_caller_report *a = left, *b = right;

	return (a->total.sums.call_ns < b->total.sums.call_ns) -
	       (a->total.sums.call_ns > b->total.sums.call_ns);
}

static struct field_list report_callers(const struct hypercalls *calls, struct tally *tally)
{
	size_t count = 0;

	for (; count < tally->caller_count; count++)
		report_caller(calls, &tally->callers[count], &tally->reports[count]);
	qsort(tally->reports, count, sizeof(*tally->reports), by_caller_time);
	if (tally->others.sums.calls)
		report_caller(calls, &tally->others, &tally->reports[count++]);
	return (struct field_list){ tally->reports, count };
}

static void report_one(struct hypercalls *calls, uint32_t number, uint64_t now_ns,
		       struct hypercall_report *out)
{
	struct tally *tally = calls->tallies[number];
	struct hypercall_sums sums[WINDOW_COUNT];

	rolling_read(&tally->sums, now_ns, sums);
	rolling_histogram_read(&tally->lengths, now_ns, calls->scratch);
	out->number = number;
	out->name = hypercall_name(calls->names, number);
	for (enum window window = 0; window < WINDOW_COUNT; window++)
		out->windows[window] = figures_of(sums[window], &calls->scratch[window]);
	out->callers = report_callers(calls, tally);
}

static int by_time(const void *left, const void *right)
{
	uint64_t a = ((const struct hypercall_report *)left)->windows[WINDOW_TOTAL].sums.call_ns;
	uint64_t b = ((const struct hypercall_report *)right)->windows[WINDOW_TOTAL].sums.call_ns;

	return (a < b) - (a > b);
}

struct field_list hypercalls_report(struct hypercalls *calls, uint64_t now_ns)
{
	size_t count = 0;

	if (calls->refill)
		calls->refill(calls->owner);
	for (uint32_t number = 0; number < HYPERCALL_NUMBER_LIMIT; number++)
		if (calls->tallies[number])
			report_one(calls, number, now_ns, &calls->reports[count++]);
	qsort(calls->reports, count, sizeof(*calls->reports), by_time);
	return (struct field_list){ calls->reports, count };
}
