/*
 * A short cut for what most stays are: hypercalls that name no vCPU and return to the host,
 * within a second that has had a longer one. A run of them is booked at once, with the result
 * that feed.c would reach one by one; test_ring_copy.c holds the two together.
 */
#include "hyp/model_parts.h"

static bool is_call(const struct hyp_edge *enter, const struct hyp_edge *exit)
{
	return enter->enters && enter->reason == HYP_REASON_HVC && !exit->enters &&
	       exit->reason == HYP_REASON_ERET_HOST && !(enter->vcpu | exit->vcpu);
}

/* The CPU is in the host, its clock is true, and the rows of its second are at hand. */
static bool is_calm(const struct hyp_model *model, const struct hyp_cpu *cpu,
		    const struct hyp_reason_tally *reason)
{
	uint64_t second = cpu->since_ns / NS_PER_S;

	return reason && !model->calls && !cpu->lost && cpu->breaks == model->breaks &&
	       cpu->anchored && !cpu->clock.drop_ns &&
	       (uint64_t)cpu->clock.last_ns == cpu->since_ns &&
	       rolling_is_open(&cpu->sums, cpu->since_ns) &&
	       rolling_is_open(&reason->sums, cpu->since_ns) &&
	       reason->lengths.seconds[second % WINDOW_SLOTS].second == second;
}

/* A stay of this length is, or may be, the longest of something. */
static uint64_t notable_ns(const struct hyp_tally *tally, const struct hyp_cpu *cpu,
			   const struct hyp_reason_tally *reason)
{
	const struct hyp_cpu_sums *of_cpu = (const void *)cpu->sums.open_row;
	const struct hyp_stay_sums *of_reason = (const void *)reason->sums.open_row;

	return MIN(MIN(of_cpu->max_stay_ns, of_reason->max_stay_ns),
		   hyp_stay_ns(&tally->longest[HYP_LONGEST - 1]));
}

static void book(struct hyp_cpu *cpu, struct hyp_reason_tally *reason, uint64_t stays,
		 uint64_t hyp_ns, uint64_t end_ns)
{
	struct histogram_second *lengths =
		&reason->lengths.seconds[end_ns / NS_PER_S % WINDOW_SLOTS];
	struct hyp_stay_sums *of_reason = (void *)reason->sums.open_row;
	struct hyp_cpu_sums *of_cpu = (void *)cpu->sums.open_row;

	of_cpu->events += 2 * stays;
	of_cpu->stays += stays;
	of_cpu->hyp_ns += hyp_ns;
	of_cpu->host_ns += end_ns - cpu->since_ns - hyp_ns;
	cpu->lengths.count += stays;
	cpu->lengths.sum += hyp_ns;
	of_reason->stays += stays;
	of_reason->hyp_ns += hyp_ns;
	lengths->count += stays;
	lengths->sum += hyp_ns;
	cpu->since_ns = end_ns;
	cpu->clock.last_ns = (int64_t)end_ns;
}

size_t hyp_take_plain_calls(struct hyp_model *model, struct hyp_cpu *cpu,
			    const struct hyp_edge *edges, size_t count)
{
	struct hyp_reason_tally *reason = model->tally.by_code[HYP_REASON_HVC];
	uint64_t end_ns = cpu->since_ns, hyp_ns = 0, limit_ns, second_end_ns;
	const struct hyp_edge *edge = edges;
	uint32_t *buckets;

	if (!is_calm(model, cpu, reason))
		return 0;
	limit_ns = notable_ns(&model->tally, cpu, reason);
	second_end_ns = cpu->sums.open_ns + NS_PER_S;
	buckets = reason->lengths.buckets[end_ns / NS_PER_S % WINDOW_SLOTS];
	for (; edge + 1 < edges + count && is_call(edge, edge + 1); edge += 2) {
		uint64_t from_ns = edge[0].time_ns, to_ns = edge[1].time_ns;
		unsigned int bucket = histogram_bucket(to_ns - from_ns);

		if (from_ns < end_ns || to_ns - from_ns >= limit_ns || to_ns >= second_end_ns)
			break;
		buckets[bucket]++;
		cpu->lengths.buckets[bucket]++;
		hyp_ns += to_ns - from_ns;
		end_ns = to_ns;
		*span_ring_add(model->tally.spans) = (struct span){
			from_ns,
			to_ns,
			.label = reason->span_label,
			.cpu = cpu->number,
			.kind = HYP_SPAN_STAY,
		};
	}
	book(cpu, reason, (edge - edges) / 2, hyp_ns, end_ns);
	model->latest_ns = MAX(model->latest_ns, end_ns);
	return edge - edges;
}
