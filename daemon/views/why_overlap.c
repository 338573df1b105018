#include "views/why_overlap.h"

#include <errno.h>

#include "common/text.h"
#include "common/words.h"
#include "views/why_parts.h"

/* Shorter waits are the ordinary cost of a wake-up. */
#define LEAST_WAIT_NS (50 * NS_PER_US)
#define NAMED_SHARES 3

struct parameters {
	uint64_t from_ns;
	uint64_t to_ns;
	char cpus[256];
	char tids[384];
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
	FIELD(struct overlap_share, name, STRING, "The reason, or the VM."),
	FIELD(struct overlap_share, count, NUMBER, "Its spans that overlapped."),
	FIELD(struct overlap_share, time_ns, NUMBER, "The part of them that did."),
	FIELD(struct overlap_share, longest_ns, NUMBER, "The longest such part."),
};
static const struct field_table share_fields =
	FIELD_TABLE("OverlapShare", struct overlap_share, share_rows);

static const struct field thread_rows[] = {
	FIELD(struct overlap_thread, tid, NUMBER, "The thread."),
	FIELD(struct overlap_thread, name, TEXT, "Its name, if it waited."),
	FIELD(struct overlap_thread, waits, NUMBER,
	      "Its waits for a CPU of 50 us or more; null if it was not traced all that time."),
	FIELD(struct overlap_thread, wait_ns, NUMBER, "The part of them that overlapped."),
	FIELD(struct overlap_thread, behind, TEXT, "Who had the CPU for most of its longest wait."),
};
static const struct field_table thread_fields =
	FIELD_TABLE("OverlapThread", struct overlap_thread, thread_rows);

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
const struct field_table overlap_fields = FIELD_TABLE("Overlapped", struct overlap, rows);

void overlap_add_cpu(struct overlap *overlap, uint64_t cpu)
{
	if (cpu < CPU_LIMIT)
		overlap->involved[cpu] = overlap->some_cpus = true;
}

void overlap_add_thread(struct overlap *overlap, uint64_t tid)
{
	for (size_t i = 0; i < overlap->threads.count; i++)
		if (overlap->thread_items[i].tid == tid)
			return;
	if (tid != UNKNOWN && overlap->threads.count < OVERLAP_THREADS)
		overlap->thread_items[overlap->threads.count++].tid = tid;
}

static uint64_t shared_ns(const struct overlap *overlap, struct interval when)
{
	return MIN(when.to_ns, overlap->when.to_ns) - MAX(when.from_ns, overlap->when.from_ns);
}

/* A ring keeps each name once, so equal names are equal pointers. */
static void add_share(struct overlap_share *items, size_t *count, const char *name,
		      uint64_t time_ns)
{
	size_t index = 0;

	while (index < *count && index < OVERLAP_SHARES - 1 && items[index].name != name)
		index++;
	*count = MAX(*count, index + 1);
	items[index].name = index == OVERLAP_SHARES - 1 ? "(others)" : name;
	items[index].count++;
	items[index].time_ns += time_ns;
	items[index].longest_ns = MAX(items[index].longest_ns, time_ns);
}

static void visit_hyp(void *self, const struct span_ring *ring, const struct span *span)
{
	struct overlap *overlap = self;
	uint64_t time_ns = shared_ns(overlap, span_interval(span));

	if (span->cpu < CPU_LIMIT && overlap->some_cpus && !overlap->involved[span->cpu])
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

struct wait_search {
	struct overlap *overlap;
	struct overlap_thread *thread;
	uint64_t longest_ns;
};

static void visit_stretch(void *self, const struct stretch *stretch)
{
	struct wait_search *search = self;
	uint64_t time_ns = shared_ns(search->overlap, stretch->when);

	if ((stretch->activity != ACTIVITY_WAITING && stretch->activity != ACTIVITY_THROTTLED) ||
	    stretch->when.to_ns - stretch->when.from_ns < LEAST_WAIT_NS)
		return;
	search->thread->waits++;
	search->thread->wait_ns += time_ns;
	if (time_ns > search->longest_ns) {
		search->longest_ns = time_ns;
		TEXT_SET(search->thread->behind, stretch->other.name);
	}
	if (stretch->cpu < CPU_LIMIT)
		search->overlap->involved[stretch->cpu] = true;
}

static void find_waits(const struct environment *environment, struct overlap *overlap,
		       struct overlap_thread *thread)
{
	struct wait_search search = { overlap, thread };
	struct activity_sum sum;

	activity_sum(&environment->activity, thread->tid, overlap->when, &sum);
	if (!sum.trouble_known) {
		thread->waits = thread->wait_ns = UNKNOWN;
		return;
	}
	activity_each(&environment->activity, thread->tid, overlap->when, visit_stretch, &search);
	if (thread->waits)
		TEXT_SET(thread->name, threads_get(environment->threads, thread->tid)->name);
}

static int by_time(const void *left, const void *right)
{
	const struct overlap_share *a = left, *b = right;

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
	qsort(overlap->reason_items, overlap->reasons.count, sizeof(struct overlap_share), by_time);
	qsort(overlap->guest_items, overlap->guests.count, sizeof(struct overlap_share), by_time);
	overlap->reasons.items = overlap->reason_items;
	overlap->guests.items = overlap->guest_items;
}

void overlap_find(struct overlap *overlap, const struct hub *hub)
{
	for (size_t i = 0; i < overlap->threads.count; i++)
		find_waits(&hub->environment, overlap, &overlap->thread_items[i]);
	find_stays(hub_view(hub, history_view.name), overlap);
	for (size_t cpu = 0; cpu < CPU_LIMIT && overlap->some_cpus; cpu++)
		if (overlap->involved[cpu])
			overlap->cpu_items[overlap->cpus.count++] = cpu;
	overlap->threads.items = overlap->thread_items;
	overlap->cpus.items = overlap->cpu_items;
}

static void say_shares(const struct field_list *list, struct evidence *out)
{
	const struct overlap_share *shares = list->items;

	for (size_t i = 0; i < MIN(list->count, NAMED_SHARES); i++)
		SAY(out->text, "%s%s %s", i ? ", " : "", shares[i].name ?: "unnamed",
		    format_duration(ratio(shares[i].time_ns, 1)).text);
}

static void say_stays(const struct overlap *overlap, struct evidence *out)
{
	uint64_t stays = overlap->stays;

	if (stays == UNKNOWN || (!stays && !overlap->hyp_complete)) {
		SAY(out->text, "hypervisor stays are %s.",
		    stays ? "not traced" : "unknown for that time");
		return;
	}
	SAY(out->text, "%s%s hypervisor stay%s on %s", overlap->hyp_complete ? "" : "at least ",
	    stays ? format_count(ratio(stays, 1)).text : "no", stays == 1 ? "" : "s",
	    overlap->some_cpus ? "CPU" : "any CPU");
	for (size_t i = 0; i < overlap->cpus.count; i++)
		SAY(out->text, "%s %u", i ? "," : "", (unsigned int)overlap->cpu_items[i]);
	if (stays) {
		SAY(out->text, ", for %s (", format_duration(ratio(overlap->hyp_ns, 1)).text);
		say_shares(&overlap->reasons, out);
	}
	SAY(out->text, stays ? ")." : ".");
	if (overlap->guests.count) {
		SAY(out->text, " Guests ran there: ");
		say_shares(&overlap->guests, out);
		SAY(out->text, ".");
	}
}

void overlap_say(const struct overlap *overlap, struct evidence *out)
{
	size_t count = overlap->threads.count, unknown = 0, waited = 0;

	say_stays(overlap, out);
	for (size_t i = 0; i < count; i++) {
		const struct overlap_thread *thread = &overlap->thread_items[i];

		unknown += thread->wait_ns == UNKNOWN;
		if (!thread->wait_ns || thread->wait_ns == UNKNOWN)
			continue;
		waited++;
		SAY(out->text, " %s[%u] waited %s for a CPU%s%s.",
		    thread->name[0] ? thread->name : "thread", (unsigned int)thread->tid,
		    format_duration(ratio(thread->wait_ns, 1)).text,
		    thread->behind[0] ? ", behind " : "", thread->behind);
	}
	if (unknown && unknown == count)
		SAY(out->text, " Waits for a CPU were not traced.");
	else if (unknown)
		SAY(out->text, " The waits of %zu of its %zu threads for a CPU were not traced.",
		    unknown, count);
	else if (!waited && count)
		SAY(out->text, " Its threads did not wait for a CPU.");
}

/* False if @text is no list of at most @limit numbers below @bound. */
static bool add_each(struct overlap *overlap, const char *text, size_t limit, uint64_t bound,
		     void (*add)(struct overlap *overlap, uint64_t number))
{
	for (char *end; *text; text = end + (*end == ',')) {
		uint64_t number = strtoull(text, &end, 10);

		if (end == text || number >= bound || !limit--)
			return false;
		add(overlap, number);
	}
	return true;
}

int overlap_answer(struct overlap *overlap, const struct hub *hub, struct call *call)
{
	const struct parameters *asked = call->parameters;

	if (asked->from_ns > asked->to_ns || asked->to_ns == UNKNOWN ||
	    !add_each(overlap, asked->cpus, CPU_LIMIT, CPU_LIMIT, overlap_add_cpu) ||
	    !add_each(overlap, asked->tids, OVERLAP_THREADS, UINT32_MAX, overlap_add_thread))
		return call_fail(call, -EINVAL,
				 "give from_ns and to_ns in order, and cpus and up to 32 tids as "
				 "numbers with commas");
	overlap->when = (struct interval){ asked->from_ns, asked->to_ns };
	overlap_find(overlap, hub);
	call->reply = overlap;
	return CALL_DONE;
}
