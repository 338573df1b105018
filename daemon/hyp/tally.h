/* tally.h: what the stays of one reason, one vCPU or the whole machine add up to. */
#pragma once

#include "core/collector.h"
#include "core/rolling.h"
#include "core/rolling_histogram.h"
#include "core/span.h"
#include "core/table.h"
#include "hyp/aborts.h"
#include "hyp/calls.h"
#include "hyp/event.h"

#define HYP_REASON_LIMIT 64
#define HYP_VCPU_LIMIT 512
#define HYP_OTHER_LIMIT 64
#define HYP_LONGEST 10

enum hyp_span_kind {
	HYP_SPAN_STAY,
	HYP_SPAN_GUEST,
	HYP_SPAN_FIRMWARE,
	HYP_SPAN_GAP,
	HYP_SPAN_SECOND,
	HYP_SPAN_EVENT,
};

struct hyp_reason_tally {
	char name[HYP_NAME_BYTES];
	uint32_t span_label;
	/* Of its first event; DETAIL_NONE for "(others)". */
	enum hyp_detail detail;
	uint64_t number;
	struct rolling sums;
	struct hyp_stay_sums rows[ROLLING_ROWS];
	struct rolling_histogram lengths;
};

struct hyp_vcpu_tally {
	uint32_t tid;
	uint32_t pid; /* 0 if it is not known */
	uint64_t seen_ns; /* the start of the second in which it last ran */
	uint32_t span_process;
	struct rolling sums;
	struct hyp_stay_sums rows[ROLLING_ROWS];
	struct histogram lengths;
};

struct hyp_other_tally {
	char name[HYP_NAME_BYTES];
	uint64_t count;
};

struct hyp_stay {
	struct interval time;
	struct hyp_reason_tally *reason;
	uint32_t cpu;
	uint32_t tid;
};

/* What is known of a stay beyond its reason. */
struct hyp_stay_detail {
	enum hyp_detail detail;
	uint64_t arguments[HYP_ARGUMENTS];
	/* Of the stay that a probed call was. */
	const struct joined_call *call;
	/* Where the arguments do not give it. */
	const char *name;
};

struct hyp_tally {
	/* For who a vCPU is. May be NULL. */
	const struct environment *environment;
	struct span_ring *spans;

	struct hyp_reason_tally *reasons[HYP_REASON_LIMIT + 1];
	size_t reason_count;
	struct hyp_reason_tally *by_code[HYP_REASON_COUNT];
	struct table *by_number;
	struct table *vcpus;
	struct hyp_other_tally others[HYP_OTHER_LIMIT + 1];
	size_t other_count;

	struct hypercall_names names;
	/* Android has logged a hypercall's number. */
	bool has_numbers;
	uint64_t invalid_calls;
	struct hyp_aborts aborts;

	/* Longest first. */
	struct hyp_stay longest[HYP_LONGEST];
	struct hyp_stay longest_of_second[WINDOW_SLOTS];
	/* One for each of those, in their order. */
	struct stay_story stories[HYP_LONGEST + WINDOW_SLOTS];
};

/* @tally starts zeroed. A reason takes its memory when it first occurs. */
void hyp_tally_init(struct hyp_tally *tally, struct span_ring *spans);
void hyp_tally_release(struct hyp_tally *tally);

struct hyp_reason_tally *hyp_tally_reason(struct hyp_tally *tally, const struct hyp_event *event);

struct hyp_vcpu_tally *hyp_tally_find_vcpu(struct hyp_tally *tally, uint32_t tid, uint64_t time_ns);

/* *@cache is the caller's to keep, and spares the lookup while vCPU and second stay the same. */
static inline struct hyp_vcpu_tally *hyp_tally_vcpu(struct hyp_tally *tally, uint32_t tid,
						    uint64_t time_ns, struct hyp_vcpu_tally **cache)
{
	if (!*cache || (*cache)->tid != tid || time_ns - (*cache)->seen_ns >= NS_PER_S)
		*cache = hyp_tally_find_vcpu(tally, tid, time_ns);
	return *cache;
}

/* @vcpu and @detail may be NULL. */
void hyp_tally_stay(struct hyp_tally *tally, const struct hyp_stay *stay,
		    struct hyp_vcpu_tally *vcpu, const struct hyp_stay_detail *detail);
void hyp_tally_other(struct hyp_tally *tally, const struct hyp_event *event);

/* Counts what Android's event tells; one that is no reason also becomes a span. */
void hyp_tally_detail(struct hyp_tally *tally, const struct hyp_event *event, uint64_t time_ns);

/* Of the hypercall or SMC that is the first argument of @detail; or NULL. */
const char *hyp_tally_name(const struct hyp_tally *tally, enum hyp_detail detail, uint64_t number);

/* Puts @stay in its place among the HYP_LONGEST in @list. Returns it, or HYP_LONGEST. */
size_t hyp_rank_stay(struct hyp_stay list[HYP_LONGEST], const struct hyp_stay *stay);

static inline uint64_t hyp_stay_ns(const struct hyp_stay *stay)
{
	return stay->time.to_ns - stay->time.from_ns;
}
