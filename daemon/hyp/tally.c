#include "hyp/tally.h"

#include <string.h>

#include "common/text.h"
#include "core/memory.h"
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
		const uint64_t key[2] = { event->type, event->value };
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

void hyp_rank_stay(struct hyp_stay list[HYP_LONGEST], const struct hyp_stay *stay)
{
	size_t place = HYP_LONGEST;

	while (place &&
	       (!list[place - 1].reason || hyp_stay_ns(&list[place - 1]) < hyp_stay_ns(stay)))
		place--;
	if (place == HYP_LONGEST)
		return;
	memmove(&list[place + 1], &list[place], (HYP_LONGEST - 1 - place) * sizeof(*list));
	list[place] = *stay;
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

static void keep_if_longest_of_second(struct hyp_tally *tally, const struct hyp_stay *stay)
{
	uint64_t second = stay->time.to_ns / NS_PER_S;
	struct hyp_stay *best = &tally->longest_of_second[second % WINDOW_SLOTS];
	uint64_t best_second = best->time.to_ns / NS_PER_S;

	if (second > best_second ||
	    (second == best_second && hyp_stay_ns(stay) >= hyp_stay_ns(best)))
		*best = *stay;
}

void hyp_tally_stay(struct hyp_tally *tally, const struct hyp_stay *stay,
		    struct hyp_vcpu_tally *vcpu)
{
	struct hyp_reason_tally *reason = stay->reason;
	const struct interval time = stay->time;
	uint64_t length_ns = hyp_stay_ns(stay);

	/* Asked for anew each second, so that passing names do not push it out. */
	if (!reason->span_label || !rolling_is_open(&reason->sums, time.to_ns))
		reason->span_label = span_ring_name(tally->spans, reason->name);
	if (add_stay(&reason->sums, time))
		keep_if_longest_of_second(tally, stay);
	if (length_ns >= hyp_stay_ns(&tally->longest[HYP_LONGEST - 1]))
		hyp_rank_stay(tally->longest, stay);
	rolling_histogram_add(&reason->lengths, time.to_ns, length_ns);
	if (vcpu) {
		add_stay(&vcpu->sums, time);
		histogram_add(&vcpu->lengths, length_ns);
	}
	*span_ring_add(tally->spans) = (struct span){
		.start_ns = time.from_ns,
		.end_ns = time.to_ns,
		.pid = stay->tid,
		.process = vcpu ? vcpu->span_process : 0,
		.label = reason->span_label,
		.cpu = stay->cpu,
		.kind = HYP_SPAN_STAY,
	};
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
