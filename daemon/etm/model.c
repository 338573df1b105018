#include "etm/model.h"

#include "common/hash.h"
#include "common/text.h"
#include "core/memory.h"
#include "etm/span_kinds.h"
#include "profile/address_spaces.h"

#define SPAN_CAPACITY 8192

static const char *const result_names[RESULT_COUNT] = {
	[RESULT_DECODED] = "decoded",
	[RESULT_JOINED] = "joined",
	[RESULT_EMPTY] = "empty",
	[RESULT_NO_CODE] = "no_code",
	[RESULT_CORRUPT] = "corrupt",
	[RESULT_WRONG_CODE] = "wrong_code",
	[RESULT_NOT_SAVED] = "not_saved",
	[RESULT_DECODER_DIED] = "decoder_died",
	[RESULT_DECODER_HUNG] = "decoder_hung",
};

static const char *const miss_names[MISS_REASONS] = {
	[MISS_UNMAPPED] = "unmapped",
	[MISS_NO_PROCESS] = "unknown_process",
	[MISS_CHANGED] = "mapping_changed",
	[MISS_ANONYMOUS] = "anonymous",
	[MISS_NOT_FOUND] = "not_found",
	[MISS_OTHER_BUILD] = "other_build",
	[MISS_UNRELOCATED] = "unrelocated",
	[MISS_NOT_CODE] = "not_arm_code",
	[MISS_GUEST] = "guest",
	[MISS_MISMATCH] = "disagrees_with_trace",
};

struct etm_model *etm_model_new(const struct store_limits *limits)
{
	struct etm_model *model = memory_reserve(sizeof(*model));

	rolling_init(&model->rolling, model->rows, sizeof(struct etm_counts), 0);
	model->store = store_new(limits);
	model->missing = table_new(MISSING_LIMIT, sizeof(uint64_t), sizeof(struct missing_code));
	model->spans = span_ring_new(SPAN_CAPACITY, kinds, ARRAY_SIZE(kinds));
	return model;
}

void etm_model_free(struct etm_model *model)
{
	if (!model)
		return;
	store_free(model->store);
	table_free(model->missing);
	span_ring_free(model->spans);
	memory_release(model, sizeof(*model));
}

/* Returns how often there was no code. */
static uint64_t add_misses(struct etm_model *model, const struct findings *findings)
{
	const struct miss *misses = findings->misses.items;
	uint64_t count = 0;

	for (size_t i = 0; i < findings->misses.count; i++) {
		const struct miss *miss = &misses[i];
		const struct image *image = address_spaces_image(findings->spaces, miss->image);
		uint64_t key = hash_mix(image ? image->key : 0, miss->reason);
		struct missing_code *missing;

		if (miss->reason >= MISS_REASONS || !miss_names[miss->reason])
			continue;
		missing = table_get(model->missing, &key, NULL);
		missing->count += miss->count;
		missing->reason = miss_names[miss->reason];
		if (image && (miss->reason == MISS_NOT_FOUND || miss->reason == MISS_OTHER_BUILD))
			missing->absent = image->build_id;
		TEXT_SET(missing->path, image ? image->path : NULL);
		count += miss->reason == MISS_MISMATCH ? 0 : miss->count;
	}
	return count;
}

static struct etm_counts counts_of(const struct etm_window *window)
{
	const struct job_counts *found = &window->findings.counts;
	bool decoded = window->result < RESULT_NOT_SAVED;

	return (struct etm_counts){
		.windows = 1,
		.empty_windows = window->result == RESULT_EMPTY,
		.dropped_windows = window->result >= RESULT_CORRUPT,
		.joined_windows = window->result == RESULT_JOINED,
		.refused_joins = !!found->join_refused,
		.quick_windows = !!found->quick,
		.trace_bytes = decoded ? window->bytes : 0,
		.lost_bytes = decoded ? 0 : window->bytes,
		.instructions = found->instructions,
		.ranges = found->ranges,
		.taken_branches = found->taken_branches,
		.branch_pairs = found->branch_pairs,
		.exceptions = found->exceptions,
		.overflows = found->overflows,
		.corruptions = found->corruptions,
		.mismatches = found->mismatches,
		.decoder_failures = window->result >= RESULT_DECODER_DIED,
		.decode_ns = found->cpu_ns,
	};
}

static uint32_t hottest_function(struct span_ring *spans, const struct findings *findings)
{
	const struct function_share *shares = findings->functions.items, *hottest = NULL;
	char name[SPAN_NAME_BYTES];

	for (size_t i = 0; i < findings->functions.count; i++)
		if (!hottest || shares[i].instructions > hottest->instructions)
			hottest = &shares[i];
	if (!hottest)
		return 0;
	text_copy(name, sizeof(name), hottest->name, strnlen(hottest->name, sizeof(name)));
	return span_ring_name(spans, name);
}

static void add_span(struct etm_model *model, const struct etm_window *window, uint64_t offset_ns)
{
	const struct job_counts *found = &window->findings.counts;
	struct span_ring *spans = model->spans;

	*span_ring_add(spans) = (struct span){
		.kind = KIND_WINDOW,
		.start_ns = (window->when.from_ns ?: window->when.to_ns) + offset_ns,
		.end_ns = window->when.to_ns + offset_ns,
		.values = { found->instructions, found->taken_branches, window->bytes },
		.pid = window->tid == NO_THREAD ? 0 : window->tid,
		.process = span_ring_name(spans, window->process),
		.label = span_ring_name(spans, result_names[window->result]),
		.cause_label = hottest_function(spans, &window->findings),
		.cpu = window->cpu,
		.flags = (window->timed ? 0 : SPAN_INFERRED) |
			 (window->result >= RESULT_CORRUPT ? SPAN_TROUBLE : 0),
	};
}

void etm_model_add_window(struct etm_model *model, const struct etm_window *window,
			  uint64_t offset_ns)
{
	struct execution execution = findings_execution(&window->findings);
	struct etm_counts counts = counts_of(window);

	counts.no_code = add_misses(model, &window->findings);
	rolling_merge_row(&model->rolling, etm_model_counts(model, window->when.to_ns + offset_ns),
			  &counts);
	rolling_merge_row(&model->rolling, &model->burst, &counts);
	if (window->timed)
		histogram_add(&model->lengths, window->when.to_ns - window->when.from_ns);
	store_add_execution(model->store, &execution);
	add_span(model, window, offset_ns);
}

void etm_model_add_branch_stack(struct etm_model *model, const struct findings *findings,
				uint64_t time_ns)
{
	struct execution execution = findings_execution(findings);
	struct etm_counts *counts = etm_model_counts(model, time_ns);

	counts->branch_stacks++;
	counts->instructions += findings->counts.instructions;
	counts->ranges += findings->counts.ranges;
	counts->taken_branches += findings->counts.taken_branches;
	counts->branch_pairs += findings->counts.branch_pairs;
	counts->no_code += add_misses(model, findings);
	store_add_execution(model->store, &execution);
}

void etm_model_end_recording(struct etm_model *model, const struct recording_summary *summary,
			     uint64_t offset_ns)
{
	struct etm_counts *counts = etm_model_counts(model, summary->when.to_ns + offset_ns);

	counts->bursts++;
	counts->truncations += summary->truncations;
	counts->refusals += summary->refusals;
	counts->collisions += summary->collisions;
	counts->throttles += summary->throttles;
	counts->lost_records += summary->lost_records;
	rolling_spread(&model->rolling, &(struct etm_counts){ .traced_ns = summary->traced_ns },
		       (struct interval){ summary->when.from_ns + offset_ns,
					  summary->when.to_ns + offset_ns });
	*span_ring_add(model->spans) = (struct span){
		.kind = KIND_BURST,
		.start_ns = summary->when.from_ns + offset_ns,
		.end_ns = summary->when.to_ns + offset_ns,
		.values = { model->burst.windows, model->burst.dropped_windows,
			    model->burst.instructions },
		.cpu = SPAN_NO_CPU,
	};
	model->burst = (struct etm_counts){ 0 };
	model->cpus = summary->cpus;
}

struct etm_counts etm_model_total(const struct etm_model *model)
{
	struct etm_counts counts[WINDOW_COUNT];

	rolling_read(&model->rolling, 0, counts);
	return counts[WINDOW_TOTAL];
}
