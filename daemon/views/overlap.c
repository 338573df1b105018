/* The method Overlap: what else went on in a stretch of time. It proves no cause. */
#include <errno.h>

#include "views/recorder_parts.h"

#define SHARE_LIMIT 16
#define THREAD_LIMIT 32

struct parameters {
	uint64_t from_ns;
	uint64_t to_ns;
	char cpus[256];
	char tids[384];
};

struct share {
	const char *name;
	uint64_t count;
	uint64_t time_ns;
	uint64_t longest_ns;
};

struct followed_thread {
	uint64_t tid;
	struct share waits;
	const char *behind;
};

struct overlap {
	uint64_t stays;
	uint64_t hyp_ns;
	bool hyp_complete;
	struct field_list cpus, reasons, guests, threads;

	struct interval when;
	bool every_cpu;
	bool involved[CPU_LIMIT];
	uint64_t cpu_items[CPU_LIMIT];
	struct share reason_items[SHARE_LIMIT], guest_items[SHARE_LIMIT];
	struct followed_thread thread_items[THREAD_LIMIT];
};

static const struct field parameter_rows[] = {
	FIELD(struct parameters, from_ns, NUMBER, "The start of the time."),
	FIELD(struct parameters, to_ns, NUMBER, "Its end."),
	FIELD(struct parameters, cpus, TEXT,
	      "CPUs, such as 0,2; those where the threads waited are added. With none, all."),
	FIELD(struct parameters, tids, TEXT, "Up to 32 threads, such as 812,815."),
};
const struct field_table overlap_parameter_fields =
	FIELD_TABLE("OverlapParameters", struct parameters, parameter_rows);

static const struct field share_rows[] = {
	FIELD(struct share, name, STRING, "The reason, or the VM."),
	FIELD(struct share, count, NUMBER, "Its spans that overlapped."),
	FIELD(struct share, time_ns, NUMBER, "The part of them that did."),
	FIELD(struct share, longest_ns, NUMBER, "The longest such part."),
};
static const struct field_table share_fields =
	FIELD_TABLE("OverlapShare", struct share, share_rows);

static const struct field thread_rows[] = {
	FIELD(struct followed_thread, tid, NUMBER, "The thread."),
	FIELD_AS("name", struct followed_thread, waits.name, STRING, "Its name, if it waited."),
	FIELD_AS("waits", struct followed_thread, waits.count, NUMBER,
		 "Its waits for a CPU of 50 us or more; null if it was not traced all that time."),
	FIELD_AS("wait_ns", struct followed_thread, waits.time_ns, NUMBER,
		 "The part of them that overlapped."),
	FIELD(struct followed_thread, behind, STRING,
	      "Who had the CPU at the end of its longest wait."),
};
static const struct field_table thread_fields =
	FIELD_TABLE("OverlapThread", struct followed_thread, thread_rows);

static const struct field cpu_rows[] = {
	{ "cpu", "Its number.", .size = sizeof(uint64_t), .type = FIELD_NUMBER },
};
static const struct field_table cpu_fields = FIELD_TABLE("OverlapCpu", uint64_t, cpu_rows);

static const struct field rows[] = {
	FIELD(struct overlap, cpus, LIST, "The CPUs looked at; empty for all.",
	      .table = &cpu_fields),
	FIELD(struct overlap, stays, NUMBER, "Hypervisor stays there; null if none are traced."),
	FIELD(struct overlap, hyp_ns, NUMBER, "The part of them that overlapped."),
	FIELD(struct overlap, hyp_complete, BOOL,
	      "False if some may have been lost, not traced or overwritten."),
	FIELD(struct overlap, reasons, LIST, "The stays by reason, most time first.",
	      .table = &share_fields),
	FIELD(struct overlap, guests, LIST, "Guests that ran there, most time first.",
	      .table = &share_fields),
	FIELD(struct overlap, threads, LIST, "The threads asked about.", .table = &thread_fields),
};
const struct field_table overlap_fields = FIELD_TABLE("Overlap", struct overlap, rows);

static uint64_t shared_ns(const struct overlap *overlap, const struct span *span)
{
	struct interval when = span_interval(span);

	return MIN(when.to_ns, overlap->when.to_ns) - MAX(when.from_ns, overlap->when.from_ns);
}

static void add_to(struct share *share, const char *name, uint64_t time_ns)
{
	share->name = name;
	share->count++;
	share->time_ns += time_ns;
	share->longest_ns = MAX(share->longest_ns, time_ns);
}

/* A ring keeps each name once, so equal names are equal pointers. */
static void add_share(struct share *items, size_t *count, const char *name, uint64_t time_ns)
{
	size_t index = 0;

	while (index < *count && index < SHARE_LIMIT - 1 && items[index].name != name)
		index++;
	*count = MAX(*count, index + 1);
	add_to(&items[index], index == SHARE_LIMIT - 1 ? "(others)" : name, time_ns);
}

static void visit_hyp(void *self, const struct span_ring *ring, const struct span *span)
{
	struct overlap *overlap = self;
	uint64_t time_ns = shared_ns(overlap, span);

	if (span->cpu < CPU_LIMIT && !overlap->every_cpu && !overlap->involved[span->cpu])
		return;
	if (span_role(ring, span) == ROLE_STAY) {
		overlap->stays++;
		overlap->hyp_ns += time_ns;
		add_share(overlap->reason_items, &overlap->reasons.count,
			  span_ring_text(ring, span->label), time_ns);
	} else if (span_role(ring, span) == ROLE_GUEST) {
		add_share(overlap->guest_items, &overlap->guests.count,
			  span_ring_text(ring, span->process), time_ns);
	} else if (span_role(ring, span) == ROLE_GAP) {
		overlap->hyp_complete = false;
	}
}

static void visit_wait(void *self, const struct span_ring *ring, const struct span *span)
{
	struct overlap *overlap = self;

	for (size_t i = 0; i < overlap->threads.count; i++) {
		struct followed_thread *thread = &overlap->thread_items[i];

		if (thread->tid != span->pid)
			continue;
		if (shared_ns(overlap, span) > thread->waits.longest_ns)
			thread->behind = span_ring_text(ring, span->label);
		add_to(&thread->waits, span_ring_text(ring, span->process),
		       shared_ns(overlap, span));
		overlap->involved[span->cpu] = true;
	}
}

/* Returns how many numbers there are, or -1 if @text is no such list. */
static ssize_t parse_list(const char *text, uint64_t *numbers, size_t limit, uint64_t bound)
{
	size_t count = 0;

	for (char *end; *text; text = end + (*end == ',')) {
		uint64_t number = strtoull(text, &end, 10);

		if (end == text || number >= bound || count == limit)
			return -1;
		numbers[count++] = number;
	}
	return count;
}

static bool take_parameters(struct overlap *overlap, const struct parameters *parameters)
{
	uint64_t tids[THREAD_LIMIT];
	ssize_t cpu_count = parse_list(parameters->cpus, overlap->cpu_items, CPU_LIMIT, CPU_LIMIT);
	ssize_t tid_count = parse_list(parameters->tids, tids, THREAD_LIMIT, UINT32_MAX);

	overlap->when = (struct interval){ parameters->from_ns, parameters->to_ns };
	overlap->every_cpu = !cpu_count;
	for (ssize_t i = 0; i < cpu_count; i++)
		overlap->involved[overlap->cpu_items[i]] = true;
	for (ssize_t i = 0; i < tid_count; i++)
		overlap->thread_items[overlap->threads.count++].tid = tids[i];
	return cpu_count >= 0 && tid_count >= 0 && parameters->from_ns <= parameters->to_ns &&
	       parameters->to_ns != UNKNOWN;
}

static void find_waits(const struct recorder *recorder, struct overlap *overlap)
{
	bool whole =
		history_whole_from_ns(cpu_waits_spans(recorder->waits)) <= overlap->when.from_ns;

	history_ring_each(&recorder->history.rings[recorder->history.ring_count - 1], overlap->when,
			  visit_wait, overlap);
	for (size_t i = 0; i < overlap->threads.count; i++) {
		struct followed_thread *thread = &overlap->thread_items[i];

		if (!whole || !cpu_waits_saw(recorder->waits, thread->tid, overlap->when))
			*thread =
				(struct followed_thread){ thread->tid, { NULL, UNKNOWN, UNKNOWN } };
	}
	overlap->threads.items = overlap->thread_items;
}

static int by_time(const void *left, const void *right)
{
	const struct share *a = left, *b = right;

	return (a->time_ns < b->time_ns) - (a->time_ns > b->time_ns);
}

/*
 * From the first stay to the last stay or gap; from NEVER if there is no stay. A pause
 * becomes spans only afterwards, so nothing is known of the time after the last.
 */
static struct interval traced_time(const struct span_ring *ring)
{
	struct interval traced = { NEVER, 0 };

	for (uint64_t i = span_ring_first(ring); i < ring->written; i++) {
		const struct span *span = span_ring_get(ring, i);

		if (span_role(ring, span) == ROLE_STAY)
			traced.from_ns = MIN(traced.from_ns, span->start_ns);
		if (span_role(ring, span) == ROLE_STAY || span_role(ring, span) == ROLE_GAP)
			traced.to_ns = MAX(traced.to_ns, span->end_ns);
	}
	return traced;
}

static void find_stays(const struct history *history, struct overlap *overlap)
{
	const struct history_ring *held = history_ring_of(history, ROLE(STAY));
	const struct span_ring *ring = held->ring;
	struct interval traced;

	traced = traced_time(ring);
	overlap->hyp_complete =
		history_has_all(history, held, overlap->when) &&
		(span_ring_first(ring) || traced.from_ns <= overlap->when.from_ns) &&
		overlap->when.to_ns <= traced.to_ns;
	history_ring_each(held, overlap->when, visit_hyp, overlap);
	if (!overlap->stays && traced.from_ns == NEVER) {
		overlap->stays = overlap->hyp_ns = UNKNOWN;
		overlap->hyp_complete = false;
	}
	qsort(overlap->reason_items, overlap->reasons.count, sizeof(struct share), by_time);
	qsort(overlap->guest_items, overlap->guests.count, sizeof(struct share), by_time);
	overlap->reasons.items = overlap->reason_items;
	overlap->guests.items = overlap->guest_items;
}

int overlap_call(void *self, struct call *call)
{
	const struct recorder *recorder = self;
	struct overlap *overlap = call->state = calloc(1, sizeof(*overlap));

	if (!overlap)
		return call_fail(call, -ENOMEM, "the daemon is out of memory; try again");
	if (!take_parameters(overlap, call->parameters))
		return call_fail(call, -EINVAL,
				 "give from_ns and to_ns in order, and cpus and up to 32 tids as "
				 "numbers with commas");
	find_waits(recorder, overlap);
	find_stays(&recorder->history, overlap);
	overlap->cpus.items = overlap->cpu_items;
	for (size_t cpu = 0; cpu < CPU_LIMIT && !overlap->every_cpu; cpu++)
		if (overlap->involved[cpu])
			overlap->cpu_items[overlap->cpus.count++] = cpu;
	call->reply = overlap;
	return CALL_DONE;
}
