#include "hyp/tally.h"

#include <string.h>

#include "common/text.h"
#include "core/memory.h"
#include "core/stay_story.h"
#include "hyp/reason.h"
#include "kernel/proc.h"

/* Spares the making of a name for each of Android's hypercalls and SMCs. */
struct numbered_reason {
	uint64_t key[2];
	struct hyp_reason_tally *reason;
};

void hyp_tally_init(struct hyp_tally *tally, struct span_ring *spans)
{
	tally->spans = spans;
	tally->vcpus = table_new(HYP_VCPU_LIMIT, sizeof(uint32_t), sizeof(struct hyp_vcpu_tally));
	tally->by_number = table_new(256, sizeof(uint64_t[2]), sizeof(struct numbered_reason));
}

void hyp_tally_release(struct hyp_tally *tally)
{
	for (size_t i = 0; i < tally->reason_count; i++)
		memory_release(tally->reasons[i], sizeof(*tally->reasons[i]));
	table_free(tally->vcpus);
	table_free(tally->by_number);
}

static struct hyp_reason_tally *reason_by_name(struct hyp_tally *tally,
					       const struct hyp_event *event)
{
	struct hyp_reason_tally *reason;
	char name[HYP_NAME_BYTES];

	hyp_reason_of(event, name);
	for (size_t i = 0; i < tally->reason_count; i++)
		if (i == HYP_REASON_LIMIT || strcmp(tally->reasons[i]->name, name) == 0)
			return tally->reasons[i];

	reason = memory_reserve(sizeof(*reason));
	TEXT_SET(reason->name, tally->reason_count < HYP_REASON_LIMIT ? name : HYP_REASON_OVERFLOW);
	reason->detail = tally->reason_count < HYP_REASON_LIMIT ? event->detail : DETAIL_NONE;
	reason->number = event->value;
	rolling_init(&reason->sums, reason->rows, sizeof(reason->rows[0]), 1);
	tally->reasons[tally->reason_count++] = reason;
	return reason;
}

struct hyp_reason_tally *hyp_tally_reason(struct hyp_tally *tally, const struct hyp_event *event)
{
	struct hyp_reason_tally **known = &tally->by_code[event->reason];

	if (event->reason == HYP_REASON_NAMED)
		return reason_by_name(tally, event);
	if (event->type != HYP_ENTER) {
		const uint64_t key[2] = { event->type,
					  event->type == HYP_MEM_ABORT ? 0 : event->value };
		struct numbered_reason *numbered = table_get(tally->by_number, key, NULL);

		known = &numbered->reason;
	}
	if (!*known)
		*known = reason_by_name(tally, event);
	return *known;
}

static void identify(const struct hyp_tally *tally, struct hyp_vcpu_tally *vcpu)
{
	const struct thread *thread = threads_get(tally->environment->threads, vcpu->tid);

	/* Its number has gone to a thread of another process. */
	if (thread->pid && vcpu->pid && thread->pid != vcpu->pid) {
		memset(vcpu, 0, sizeof(*vcpu));
		vcpu->tid = thread->tid;
	}
	vcpu->pid = thread->pid ?: vcpu->pid;
	if (!thread->vm[0]) {
		proc_name_vm(tally->environment, vcpu->tid);
		thread = threads_get(tally->environment->threads, vcpu->tid);
	}
	vcpu->span_process = span_ring_name(tally->spans, thread_owner(thread));
}

struct hyp_vcpu_tally *hyp_tally_find_vcpu(struct hyp_tally *tally, uint32_t tid, uint64_t time_ns)
{
	uint64_t second_ns = time_ns - time_ns % NS_PER_S;
	bool added;
	struct hyp_vcpu_tally *vcpu = table_get(tally->vcpus, &tid, &added);

	if (tally->environment && (added || second_ns != vcpu->seen_ns))
		identify(tally, vcpu);
	if (!vcpu->sums.rows)
		rolling_init(&vcpu->sums, vcpu->rows, sizeof(vcpu->rows[0]), 1);
	vcpu->seen_ns = second_ns;
	return vcpu;
}

size_t hyp_rank_stay(struct hyp_stay list[HYP_LONGEST], const struct hyp_stay *stay)
{
	size_t place = HYP_LONGEST;

	while (place &&
	       (!list[place - 1].reason || hyp_stay_ns(&list[place - 1]) < hyp_stay_ns(stay)))
		place--;
	if (place == HYP_LONGEST)
		return place;
	memmove(&list[place + 1], &list[place], (HYP_LONGEST - 1 - place) * sizeof(*list));
	list[place] = *stay;
	return place;
}

/* True if no stay of these sums that ended in its second was longer. */
static inline bool add_stay(struct rolling *sums, struct interval time)
{
	struct hyp_stay_sums *row;

	rolling_add_span(sums, offsetof(struct hyp_stay_sums, hyp_ns), time);
	row = rolling_at(sums, time.to_ns);
	row->stays++;
	if (time.to_ns - time.from_ns < row->max_stay_ns)
		return false;
	row->max_stay_ns = time.to_ns - time.from_ns;
	return true;
}

/* Of the newest span. */
static COLD void keep_story(const struct hyp_tally *tally, struct stay_story *story)
{
	stay_story_tell(story, tally->spans, tally->spans->written - 1,
			tally->environment ? &tally->environment->activity : NULL);
}

static void keep_if_longest_of_second(struct hyp_tally *tally, const struct hyp_stay *stay)
{
	uint64_t second = stay->time.to_ns / NS_PER_S;
	struct hyp_stay *best = &tally->longest_of_second[second % WINDOW_SLOTS];
	uint64_t best_second = best->time.to_ns / NS_PER_S;

	if (!best->reason || second > best_second ||
	    (second == best_second && hyp_stay_ns(stay) > hyp_stay_ns(best))) {
		*best = *stay;
		keep_story(tally, &tally->stories[HYP_LONGEST + second % WINDOW_SLOTS]);
	}
}

static void keep_if_among_longest(struct hyp_tally *tally, const struct hyp_stay *stay)
{
	size_t place = hyp_rank_stay(tally->longest, stay);

	if (place == HYP_LONGEST)
		return;
	memmove(&tally->stories[place + 1], &tally->stories[place],
		(HYP_LONGEST - 1 - place) * sizeof(*tally->stories));
	keep_story(tally, &tally->stories[place]);
}

const char *hyp_tally_name(const struct hyp_tally *tally, enum hyp_detail detail, uint64_t number)
{
	if (detail == DETAIL_HCALL || detail == DETAIL_PROBED)
		return hypercall_name(&tally->names, number);
	return detail == DETAIL_SMC || detail == DETAIL_FFA ? smc_name(number) : NULL;
}

static void add_detail(const struct hyp_tally *tally, struct span *span,
		       const struct hyp_stay_detail *detail)
{
	const char *name = hyp_tally_name(tally, detail->detail, detail->arguments[0]);

	span->detail = detail->detail;
	memcpy(span->values, detail->arguments, sizeof(span->values));
	span->name = span_ring_name(tally->spans, name ?: detail->name);
	if (!detail->call)
		return;
	span->caller = detail->call->function;
	span->process = span->process ?: detail->call->process;
}

void hyp_tally_stay(struct hyp_tally *tally, const struct hyp_stay *stay,
		    struct hyp_vcpu_tally *vcpu, const struct hyp_stay_detail *detail)
{
	struct hyp_reason_tally *reason = stay->reason;
	const struct interval time = stay->time;
	uint64_t length_ns = hyp_stay_ns(stay);
	struct span *span = span_ring_add(tally->spans);

	/* Asked for anew each second, so that passing names do not push it out. */
	if (!reason->span_label || !rolling_is_open(&reason->sums, time.to_ns))
		reason->span_label = span_ring_name(tally->spans, reason->name);
	*span = (struct span){
		.start_ns = time.from_ns,
		.end_ns = time.to_ns,
		.pid = stay->tid,
		.process = vcpu ? vcpu->span_process : 0,
		.label = reason->span_label,
		.cpu = stay->cpu,
		.kind = HYP_SPAN_STAY,
	};
	if (detail)
		add_detail(tally, span, detail);
	if (add_stay(&reason->sums, time))
		keep_if_longest_of_second(tally, stay);
	if (length_ns >= hyp_stay_ns(&tally->longest[HYP_LONGEST - 1]))
		keep_if_among_longest(tally, stay);
	rolling_histogram_add(&reason->lengths, time.to_ns, length_ns);
	if (vcpu) {
		add_stay(&vcpu->sums, time);
		histogram_add(&vcpu->lengths, length_ns);
	}
}

static void add_event_span(struct hyp_tally *tally, const struct hyp_event *event, uint64_t time_ns)
{
	struct hyp_stay_detail detail = { event->detail };
	struct span *span = span_ring_add(tally->spans);

	*span = (struct span){
		.start_ns = time_ns,
		.end_ns = time_ns,
		.label = span_ring_name(tally->spans, hyp_details[event->detail].event),
		.cpu = event->cpu,
		.kind = HYP_SPAN_EVENT,
	};
	memcpy(detail.arguments, event->arguments, sizeof(detail.arguments));
	add_detail(tally, span, &detail);
}

void hyp_tally_detail(struct hyp_tally *tally, const struct hyp_event *event, uint64_t time_ns)
{
	const uint64_t *arguments = event->arguments;

	if (event->detail == DETAIL_HCALL) {
		tally->has_numbers = true;
		tally->invalid_calls += arguments[HCALL_INVALID] == 1;
	} else if (event->detail == DETAIL_ABORT && arguments[ABORT_ADDRESS] != UNKNOWN) {
		hyp_aborts_add(&tally->aborts, arguments[ABORT_ADDRESS], arguments[ABORT_ESR]);
	} else if (event->type == HYP_OTHER) {
		add_event_span(tally, event, time_ns);
	}
}

void hyp_tally_other(struct hyp_tally *tally, const struct hyp_event *event)
{
	char name[HYP_NAME_BYTES];
	size_t i = 0;

	hyp_reason_of(event, name);
	while (i < MIN(tally->other_count, HYP_OTHER_LIMIT) &&
	       strcmp(tally->others[i].name, name) != 0)
		i++;
	if (i == tally->other_count) {
		TEXT_SET(tally->others[i].name, i < HYP_OTHER_LIMIT ? name : HYP_REASON_OVERFLOW);
		tally->other_count++;
	}
	tally->others[i].count++;
}
